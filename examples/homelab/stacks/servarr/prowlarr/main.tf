variable "context" { type = any }

variable "api_key" {
  type      = string
  sensitive = true
}

module "app" {
  source       = "../../../modules/web-app"
  context      = var.context
  name         = "prowlarr"
  image        = "lscr.io/linuxserver/prowlarr:2.3.5"
  port         = 9696
  memory_limit = "512Mi"
  env          = { PUID = "1000", PGID = "1000" }
  data_path    = "/config"
  widget       = { type = "prowlarr", url = "http://prowlarr.${var.context.namespace.name}", key = var.api_key }
}
