variable "name" { type = string }
variable "image" { type = string }
variable "port" { type = number }
variable "memory_limit" { type = string }

variable "context" {
  description = "What the apps of one namespace share."
  type = object({
    namespace     = object({ name = string, priority_class = string })
    domain        = string
    secret        = string
    tls_secret    = string
    storage_class = string
    nfs_server    = string
    wait_for_pods = bool
  })
}

variable "env" {
  type    = map(string)
  default = {}
}

variable "secret_env" {
  description = "By variable: the key of `context.secret` that holds its value."
  type        = map(string)
  default     = {}
}

variable "data_path" {
  description = "Where to mount a volume of the app's own, if it keeps data."
  type        = string
  default     = null
}

variable "shares" {
  description = "NFS exports, by name. Each is mounted at /NAME."
  type        = map(string)
  default     = {}
}

variable "ingress" {
  type    = bool
  default = true
}

variable "widget" {
  description = "Settings for the app's widget on the Homepage dashboard."
  type        = map(string)
  default     = {}
}
