locals {
  namespace = var.context.namespace.name
  labels    = { app = var.name }
  host      = "${var.name}.${var.context.domain}"
}

module "data" {
  count         = var.data_path == null ? 0 : 1
  source        = "../volume-claim"
  name          = "${var.name}-data"
  namespace     = local.namespace
  storage_class = var.context.storage_class
}

resource "kubernetes_deployment_v1" "this" {
  wait_for_rollout = var.context.wait_for_pods

  metadata {
    name      = var.name
    namespace = local.namespace
    labels    = local.labels
  }

  spec {
    replicas = 1
    selector {
      match_labels = local.labels
    }
    # Two pods cannot share the data volume.
    strategy {
      type = "Recreate"
    }

    template {
      metadata {
        labels = local.labels
      }

      spec {
        priority_class_name = var.context.namespace.priority_class

        container {
          name  = var.name
          image = var.image
          port {
            container_port = var.port
          }
          resources {
            requests = { cpu = "10m", memory = "128Mi" }
            limits   = { memory = var.memory_limit }
          }
          dynamic "env" {
            for_each = var.env
            content {
              name  = env.key
              value = env.value
            }
          }
          dynamic "env" {
            for_each = var.secret_env
            content {
              name = env.key
              value_from {
                secret_key_ref {
                  name = var.context.secret
                  key  = env.value
                }
              }
            }
          }
          dynamic "volume_mount" {
            for_each = merge({ for path in var.data_path[*] : "data" => path }, { for name in keys(var.shares) : name => "/${name}" })
            content {
              name       = volume_mount.key
              mount_path = volume_mount.value
            }
          }
        }

        dynamic "volume" {
          for_each = module.data
          content {
            name = "data"
            persistent_volume_claim {
              claim_name = volume.value.name
            }
          }
        }

        dynamic "volume" {
          for_each = var.shares
          content {
            name = volume.key
            nfs {
              server = var.context.nfs_server
              path   = volume.value
            }
          }
        }
      }
    }
  }
}

resource "kubernetes_service_v1" "this" {
  metadata {
    name      = var.name
    namespace = local.namespace
    labels    = local.labels
  }

  spec {
    selector = local.labels
    port {
      name        = "http"
      port        = 80
      target_port = var.port
    }
  }
}

resource "kubernetes_ingress_v1" "this" {
  count = var.ingress ? 1 : 0

  metadata {
    name      = var.name
    namespace = local.namespace
    annotations = merge(
      { "gethomepage.dev/enabled" = "true", "gethomepage.dev/name" = var.name },
      { for key, value in var.widget : "gethomepage.dev/widget.${key}" => value },
    )
  }

  spec {
    tls {
      hosts       = [local.host]
      secret_name = var.context.tls_secret
    }
    rule {
      host = local.host
      http {
        path {
          path      = "/"
          path_type = "Prefix"
          backend {
            service {
              name = kubernetes_service_v1.this.metadata[0].name
              port {
                name = "http"
              }
            }
          }
        }
      }
    }
  }
}
