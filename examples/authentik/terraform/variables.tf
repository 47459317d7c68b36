variable "authentik_url" {
  type    = string
  default = "https://auth.example.com"
}

variable "application_url" {
  type    = string
  default = "https://app.example.com"
}

variable "authentik_token" {
  description = "An API token, from the Secret authentik-api."
  type        = string
  sensitive   = true
}

variable "admin_password" {
  description = "From the Secret authentik-test-users."
  type        = string
  sensitive   = true
}

variable "member_password" {
  description = "From the Secret authentik-test-users."
  type        = string
  sensitive   = true
}
