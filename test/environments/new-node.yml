# The package's smoke test also runs on this version.
channels: [conda-forge, nodefaults]
dependencies:
  - nodejs=24
