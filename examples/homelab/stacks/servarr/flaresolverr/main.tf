variable "context" { type = any }

module "app" {
  source       = "../../../modules/web-app"
  context      = var.context
  name         = "flaresolverr"
  image        = "ghcr.io/flaresolverr/flaresolverr:latest"
  port         = 8191
  memory_limit = "1Gi"

  # It fetches any URL for anyone who asks, so only the cluster may reach it.
  ingress = false
}
