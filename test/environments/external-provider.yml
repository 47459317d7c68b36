# The tests of pull requests' isolation run their scripts through this provider.
channels: [conda-forge, nodefaults]
dependencies:
  - terraform-provider-external=2.4.0
