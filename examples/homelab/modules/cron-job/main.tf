locals {
  labels  = { app = var.app, component = var.component }
  prepare = var.job.prepare[*]
}

resource "kubernetes_cron_job_v1" "this" {
  metadata {
    name      = "${var.app}-${var.component}"
    namespace = var.namespace.name
    labels    = local.labels
  }

  spec {
    schedule                      = var.job.schedule
    suspend                       = var.job.suspend
    concurrency_policy            = "Forbid"
    starting_deadline_seconds     = var.job.starting_deadline
    successful_jobs_history_limit = var.job.history.succeeded
    failed_jobs_history_limit     = var.job.history.failed

    job_template {
      metadata {}
      spec {
        backoff_limit              = var.job.retries
        ttl_seconds_after_finished = var.job.ttl

        template {
          metadata {
            labels = local.labels
          }

          spec {
            restart_policy      = "OnFailure"
            priority_class_name = var.namespace.priority_class

            dynamic "init_container" {
              for_each = local.prepare
              content {
                name    = "prepare"
                image   = "busybox:1.36"
                command = ["/bin/sh", "-euc", init_container.value]
                resources {
                  requests = { cpu = "5m", memory = "8Mi" }
                  limits   = { memory = "32Mi" }
                }
                dynamic "volume_mount" {
                  for_each = concat(["secrets"], keys(var.job.volumes))
                  content {
                    name       = volume_mount.value
                    mount_path = "/${volume_mount.value}"
                  }
                }
              }
            }

            container {
              name    = var.app
              image   = var.job.image
              command = var.job.command
              resources {
                requests = var.job.requests
                limits   = { memory = var.job.memory_limit }
              }
              dynamic "env" {
                for_each = var.job.env
                content {
                  name  = env.key
                  value = env.value
                }
              }
              dynamic "env" {
                for_each = var.job.secret_env
                content {
                  name = env.key
                  value_from {
                    secret_key_ref {
                      name = var.secret
                      key  = env.value
                    }
                  }
                }
              }
              dynamic "volume_mount" {
                for_each = var.job.volumes
                content {
                  name       = volume_mount.key
                  mount_path = "/${volume_mount.key}"
                  read_only  = volume_mount.value.read_only
                }
              }
            }

            dynamic "volume" {
              for_each = var.job.volumes
              content {
                name = volume.key
                dynamic "persistent_volume_claim" {
                  for_each = volume.value.nfs == null ? [volume.value.claim] : []
                  content {
                    claim_name = persistent_volume_claim.value
                  }
                }
                dynamic "nfs" {
                  for_each = volume.value.nfs[*]
                  content {
                    server = nfs.value.server
                    path   = nfs.value.path
                  }
                }
              }
            }

            dynamic "volume" {
              for_each = local.prepare
              content {
                name = "secrets"
                secret {
                  secret_name = var.secret
                  dynamic "items" {
                    for_each = var.job.secret_files
                    content {
                      key  = items.value
                      path = items.value
                    }
                  }
                }
              }
            }
          }
        }
      }
    }
  }
}
