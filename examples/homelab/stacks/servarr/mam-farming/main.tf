variable "context" { type = any }

module "seedbox" {
  source    = "../../../modules/cron-job"
  app       = "mam-farming"
  component = "seedbox"
  namespace = var.context.namespace
  secret    = var.context.secret
  job = {
    schedule     = "15 */6 * * *"
    image        = "curlimages/curl:8.11.1"
    command      = ["/bin/sh", "-euc", file("${path.module}/seedbox.sh")]
    secret_env   = { MAM_ID = "mam_id" }
    requests     = { cpu = "5m", memory = "16Mi" }
    memory_limit = "64Mi"
  }
}
