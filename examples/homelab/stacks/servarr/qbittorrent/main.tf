variable "context" { type = any }
variable "username" { type = string }

variable "password" {
  type      = string
  sensitive = true
}

module "app" {
  source       = "../../../modules/web-app"
  context      = var.context
  name         = "qbittorrent"
  image        = "lscr.io/linuxserver/qbittorrent:5.1.4"
  port         = 8080
  memory_limit = "1Gi"
  env          = { PUID = "1000", PGID = "1000", WEBUI_PORT = "8080" }
  data_path    = "/config"
  shares       = { downloads = "/srv/nfs/servarr/downloads" }
  widget = {
    type     = "qbittorrent"
    url      = "http://qbittorrent.${var.context.namespace.name}"
    username = var.username
    password = var.password
  }
}
