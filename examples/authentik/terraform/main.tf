# There is no backend block: the controller keeps the state in the Secret tfstate-default-authentik.
terraform {
  required_providers {
    authentik = {
      source  = "goauthentik/authentik"
      version = "~> 2025.4"
    }
  }
}

provider "authentik" {
  url   = var.authentik_url
  token = var.authentik_token
}

locals {
  roles     = toset(["admin", "member"])
  passwords = { admin = var.admin_password, member = var.member_password }
}

data "authentik_flow" "authorization" {
  slug = "default-provider-authorization-implicit-consent"
}

data "authentik_flow" "invalidation" {
  slug = "default-provider-invalidation-flow"
}

resource "authentik_provider_oauth2" "app" {
  name               = "app"
  client_id          = "app"
  authorization_flow = data.authentik_flow.authorization.id
  invalidation_flow  = data.authentik_flow.invalidation.id

  allowed_redirect_uris = [{
    matching_mode = "strict"
    url           = "${var.application_url}/oauth/callback"
  }]
}

resource "authentik_application" "app" {
  name              = "App"
  slug              = "app"
  protocol_provider = authentik_provider_oauth2.app.id
}

resource "authentik_group" "role" {
  for_each = local.roles

  name = "app-${each.key}s"
}

resource "authentik_user" "tester" {
  for_each = local.roles

  username = "test-${each.key}"
  name     = "Test ${each.key}"
  password = local.passwords[each.key]
  groups   = [authentik_group.role[each.key].id]
}
