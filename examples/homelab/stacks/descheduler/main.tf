variable "chart_mirror" { type = string }
variable "wait_for_pods" { type = bool }

module "namespace" {
  source = "../../modules/namespace"
  name   = "descheduler"
  tier   = "cluster"
  labels = { "keel.sh/enrolled" = "true" }
}

module "descheduler" {
  source        = "../../modules/chart"
  name          = "descheduler"
  namespace     = module.namespace.name
  repository    = "https://kubernetes-sigs.github.io/descheduler/"
  chart_version = "0.34.0"
  mirror        = var.chart_mirror
  wait          = var.wait_for_pods
  values = templatefile("${path.module}/values.yaml", {
    service_account = kubernetes_service_account_v1.descheduler.metadata[0].name
    priority_class  = module.namespace.priority_class
  })
}
