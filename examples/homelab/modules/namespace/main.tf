terraform {
  required_providers {
    kubernetes = { source = "hashicorp/kubernetes", version = "~> 3.1" }
  }
}

variable "name" { type = string }
variable "tier" { type = string }

variable "labels" {
  type    = map(string)
  default = {}
}

module "tiers" {
  source = "../tiers"
}

resource "kubernetes_namespace_v1" "this" {
  metadata {
    name   = var.name
    labels = merge(var.labels, { tier = module.tiers.all[var.tier].label })
  }
}

output "name" {
  value = kubernetes_namespace_v1.this.metadata[0].name
}

output "priority_class" {
  value = module.tiers.all[var.tier].priority_class
}
