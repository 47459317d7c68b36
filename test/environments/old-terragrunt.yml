# Unlike 1.0, this version runs a unit that has no `source` in place.
channels: [conda-forge, nodefaults]
dependencies:
  - terragrunt=0.85.1
