locals {
  read = ["get", "list", "watch"]
  rules = [
    { groups = ["", "events.k8s.io"], resources = ["events"], verbs = ["create", "update"] },
    { groups = [""], resources = ["namespaces", "nodes", "persistentvolumeclaims"], verbs = local.read },
    { groups = [""], resources = ["pods"], verbs = concat(local.read, ["delete"]) },
    { groups = [""], resources = ["pods/eviction"], verbs = ["create"] },
    { groups = ["metrics.k8s.io"], resources = ["nodes", "pods"], verbs = local.read },
    { groups = ["scheduling.k8s.io"], resources = ["priorityclasses"], verbs = local.read },
    { groups = ["policy"], resources = ["poddisruptionbudgets"], verbs = local.read },
  ]
}

resource "kubernetes_service_account_v1" "descheduler" {
  metadata {
    name      = "descheduler-sa"
    namespace = module.namespace.name
  }
}

resource "kubernetes_cluster_role_v1" "descheduler" {
  metadata {
    name = "descheduler-cluster-role"
  }

  dynamic "rule" {
    for_each = local.rules
    content {
      api_groups = rule.value.groups
      resources  = rule.value.resources
      verbs      = rule.value.verbs
    }
  }
}

resource "kubernetes_cluster_role_binding_v1" "descheduler" {
  metadata {
    name = "descheduler-cluster-role-binding"
  }

  role_ref {
    api_group = "rbac.authorization.k8s.io"
    kind      = "ClusterRole"
    name      = kubernetes_cluster_role_v1.descheduler.metadata[0].name
  }

  subject {
    kind      = "ServiceAccount"
    name      = kubernetes_service_account_v1.descheduler.metadata[0].name
    namespace = module.namespace.name
  }
}
