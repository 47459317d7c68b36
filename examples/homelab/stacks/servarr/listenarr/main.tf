variable "context" { type = any }

module "app" {
  source       = "../../../modules/web-app"
  context      = var.context
  name         = "listenarr"
  image        = "ghcr.io/therobbiedavis/listenarr:canary"
  port         = 5000
  memory_limit = "1Gi"
  data_path    = "/app/config"
  shares       = { downloads = "/srv/nfs/servarr/downloads" }
}
