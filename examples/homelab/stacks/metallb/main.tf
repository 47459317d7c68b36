variable "chart_mirror" { type = string }
variable "wait_for_pods" { type = bool }

module "namespace" {
  source = "../../modules/namespace"
  name   = "metallb-system"
  tier   = "core"
  labels = { app = "metallb", "keel.sh/enrolled" = "true" }
}

locals {
  pod = {
    image             = { pullPolicy = "IfNotPresent" }
    priorityClassName = module.namespace.priority_class
  }
}

module "metallb" {
  source        = "../../modules/chart"
  name          = "metallb"
  namespace     = module.namespace.name
  repository    = "https://metallb.github.io/metallb"
  chart_version = "0.15.3"
  mirror        = var.chart_mirror
  wait          = var.wait_for_pods
  values = yamlencode({
    controller = local.pod
    speaker    = merge(local.pod, { frr = { enabled = false } })
  })
}

output "namespace" {
  value = module.namespace.name
}
