include "root" {
  path = find_in_parent_folders("root.hcl")
}

dependency "metallb" {
  config_path = "../metallb"
}

inputs = {
  namespace = dependency.metallb.outputs.namespace
}
