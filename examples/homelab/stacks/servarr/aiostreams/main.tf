variable "context" { type = any }

module "app" {
  source       = "../../../modules/web-app"
  context      = var.context
  name         = "aiostreams"
  image        = "viren070/aiostreams:2026.05.14.1326-nightly"
  port         = 3000
  memory_limit = "768Mi"
  data_path    = "/app/data"
  env          = { BASE_URL = "https://aiostreams.${var.context.domain}" }
  secret_env = {
    DATABASE_URI = "aiostreams_database_connection_string"
    SECRET_KEY   = "aiostreams_secret_key"
  }
}
