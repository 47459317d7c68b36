variable "namespace" { type = string }

module "secret" {
  source    = "../external-secret"
  name      = "wildcard-tls"
  namespace = var.namespace
  key       = "tls"
  type      = "kubernetes.io/tls"
}

output "name" {
  value = module.secret.name
}
