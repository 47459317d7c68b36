# A stack apart from metallb, because a manifest cannot be planned until its definition is in the cluster.

variable "namespace" { type = string }
variable "load_balancer_addresses" { type = list(string) }

resource "kubernetes_manifest" "pool" {
  manifest = {
    apiVersion = "metallb.io/v1beta1"
    kind       = "IPAddressPool"
    metadata   = { name = "default", namespace = var.namespace }
    spec       = { addresses = var.load_balancer_addresses }
  }
}

resource "kubernetes_manifest" "advertisement" {
  manifest = {
    apiVersion = "metallb.io/v1beta1"
    kind       = "L2Advertisement"
    metadata   = { name = "default", namespace = var.namespace }
    spec       = { ipAddressPools = [kubernetes_manifest.pool.manifest.metadata.name] }
  }
}
