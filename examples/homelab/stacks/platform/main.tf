variable "chart_mirror" { type = string }
variable "wait_for_pods" { type = bool }

module "tiers" {
  source = "../../modules/tiers"
}

resource "kubernetes_priority_class_v1" "tier" {
  for_each = module.tiers.all
  value    = each.value.priority

  metadata {
    name = each.value.priority_class
  }
}

module "namespace" {
  source = "../../modules/namespace"
  name   = "external-secrets"
  tier   = "core"
}

module "external_secrets" {
  source        = "../../modules/chart"
  name          = "external-secrets"
  namespace     = module.namespace.name
  repository    = "https://charts.external-secrets.io"
  chart_version = "2.6.0"
  mirror        = var.chart_mirror
  wait          = var.wait_for_pods
  values        = yamlencode({ priorityClassName = kubernetes_priority_class_v1.tier["core"].metadata[0].name })
}
