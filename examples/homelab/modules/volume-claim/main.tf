variable "name" { type = string }
variable "namespace" { type = string }
variable "storage_class" { type = string }

resource "kubernetes_persistent_volume_claim_v1" "this" {
  # A local volume is not bound until its first pod is scheduled.
  wait_until_bound = false

  metadata {
    name      = var.name
    namespace = var.namespace
    annotations = {
      "resize.topolvm.io/threshold"     = "80%"
      "resize.topolvm.io/increase"      = "100%"
      "resize.topolvm.io/storage_limit" = "5Gi"
    }
  }

  spec {
    access_modes       = ["ReadWriteOnce"]
    storage_class_name = var.storage_class
    resources {
      requests = { storage = "1Gi" }
    }
  }

  lifecycle {
    # the autoresizer grows claims, and shrinking one would replace it
    ignore_changes = [spec[0].resources[0].requests]
  }
}

output "name" {
  value = kubernetes_persistent_volume_claim_v1.this.metadata[0].name
}
