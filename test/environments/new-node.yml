# The image's base has this version.
channels: [conda-forge, nodefaults]
dependencies:
  - nodejs=24
