terraform {
  # Terragrunt runs a unit in a copy. Copying the whole fleet keeps "../../modules" within reach.
  source = "${get_parent_terragrunt_dir()}//${path_relative_to_include()}"
}

remote_state {
  backend = "kubernetes"
  config = {
    namespace     = "kube-system"
    secret_suffix = "homelab-${basename(path_relative_to_include())}"
  }
  generate = {
    path      = "backend.tf"
    if_exists = "overwrite_terragrunt"
  }
}

inputs = yamldecode(file("${get_parent_terragrunt_dir()}/site.yaml"))
