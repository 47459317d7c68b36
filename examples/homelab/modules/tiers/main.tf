output "all" {
  description = "By tier: the label of its namespaces, and the priority of its pods."
  value = {
    for name, rank in { core = 0, cluster = 1, gpu = 2, edge = 3, aux = 4 } : name => {
      label                  = "${rank}-${name}"
      priority_class         = "tier-${rank}-${name}"
      priority               = 1000000 - 200000 * rank
    }
  }
}
