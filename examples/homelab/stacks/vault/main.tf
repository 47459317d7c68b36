terraform {
  required_providers {
    kubernetes = { source = "hashicorp/kubernetes", version = "~> 3.1" }
    vault      = { source = "hashicorp/vault", version = "~> 5.9" }
  }
}

variable "vault_address" { type = string }

resource "vault_policy" "external_secrets" {
  name   = "homelab-external-secrets"
  policy = file("${path.module}/external-secrets.policy")
}

resource "vault_auth_backend" "approle" {
  type = "approle"
  path = "homelab"
}

resource "vault_approle_auth_backend_role" "external_secrets" {
  backend        = vault_auth_backend.approle.path
  role_name      = "external-secrets"
  token_policies = [vault_policy.external_secrets.name]
  token_ttl      = 600
}

resource "vault_approle_auth_backend_role_secret_id" "external_secrets" {
  backend   = vault_auth_backend.approle.path
  role_name = vault_approle_auth_backend_role.external_secrets.role_name
}

resource "kubernetes_secret_v1" "approle" {
  metadata {
    name      = "vault-approle"
    namespace = "external-secrets"
  }
  data = { secret-id = vault_approle_auth_backend_role_secret_id.external_secrets.secret_id }
}

resource "kubernetes_manifest" "store" {
  manifest = {
    apiVersion = "external-secrets.io/v1"
    kind       = "ClusterSecretStore"
    metadata   = { name = "vault-kv" }
    spec = {
      provider = {
        vault = {
          server  = var.vault_address
          path    = "secret"
          version = "v2"
          auth = {
            appRole = {
              path   = vault_auth_backend.approle.path
              roleId = vault_approle_auth_backend_role.external_secrets.role_id
              secretRef = {
                namespace = kubernetes_secret_v1.approle.metadata[0].namespace
                name      = kubernetes_secret_v1.approle.metadata[0].name
                key       = "secret-id"
              }
            }
          }
        }
      }
    }
  }
}
