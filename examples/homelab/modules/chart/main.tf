terraform {
  required_providers {
    helm = { source = "hashicorp/helm", version = "~> 3.1" }
  }
}

variable "name" { type = string }
variable "namespace" { type = string }
variable "repository" { type = string }
variable "chart_version" { type = string }
variable "mirror" { type = string }
variable "wait" { type = bool }

variable "values" {
  description = "YAML."
  type        = string
}

resource "helm_release" "this" {
  name       = var.name
  namespace  = var.namespace
  repository = coalesce(var.mirror, var.repository)
  chart      = var.name
  version    = var.chart_version
  values     = [var.values]
  wait       = var.wait
  timeout    = 600
}
