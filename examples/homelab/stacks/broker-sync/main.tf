variable "nfs_server" { type = string }
variable "encrypted_storage_class" { type = string }

variable "image_tag" {
  type    = string
  default = "latest"
}

module "namespace" {
  source = "../../modules/namespace"
  name   = "broker-sync"
  tier   = "aux"
  labels = { "istio-injection" = "disabled" }
}

module "secrets" {
  source    = "../../modules/external-secret"
  name      = "broker-sync-secrets"
  namespace = module.namespace.name
  key       = "broker-sync"
}

# Encrypted, since it holds brokers' sessions and the history of every trade.
module "data" {
  source        = "../../modules/volume-claim"
  name          = "broker-sync-data-encrypted"
  namespace     = module.namespace.name
  storage_class = var.encrypted_storage_class
}

module "job" {
  for_each  = local.jobs
  source    = "../../modules/cron-job"
  app       = "broker-sync"
  component = each.key
  namespace = module.namespace
  secret    = module.secrets.name
  job       = each.value
}
