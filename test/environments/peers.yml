# Programs that Holdfast talks to in tests. The demo needs none of them.
channels: [conda-forge, nodefaults]
dependencies:
  - gitea=1.25.5
  - conftest=0.68.0
  - prometheus=2.34.0
  - kustomize=5.8.1
  - openssh=10.5p1
  - bubblewrap=0.11.1
  - slirp4netns=1.1.8
  - nginx=1.31.1
  - actionlint=1.7.12
  - zsh=5.9
  - fish=4.6.0
