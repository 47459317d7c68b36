import { join } from "node:path";
import { type Files, initRepository, type Repository } from "../lab/repository.ts";
import type { Bench } from "./bench.ts";

/** 1,500 stacks come to 20 MB. */
const BYTES_PER_STACK = 13_334;
const MODULES = 20;

const SETTINGS = `stacks:
  - match: "stacks/**"
    apply: manual
rules:
  - id: ndots
    match: { type: workload }
    ignoreChanges: ["$pod.dns_config"]
`;

/**
 * A committed fleet that is only ever read. No two stacks have the same text, each calls a shared module and reads a
 * file, and all of it is formatted and keeps to the fleet's one rule.
 */
export function paperFleet(bench: Bench, name: string, stacks: number): Repository {
  const files: Files = { "holdfast.yaml": SETTINGS };
  for (let index = 0; index < MODULES; index++)
    files[`modules/shared-${index}/main.tf`] = deployment(`shared-${index}`);
  for (let index = 0; index < stacks; index++) {
    let text = head(index);
    for (let part = 0; text.length < BYTES_PER_STACK; part++) text += `\n${deployment(`app-${index}-${part}`)}`;
    files[`stacks/app-${index}/main.tf`] = text;
    files[`stacks/app-${index}/settings.yaml`] = `id: ${index}\n`;
  }
  const fleet = initRepository(join(bench.directory, name), bench.env);
  fleet.commit(files);
  return fleet;
}

function head(index: number): string {
  return `terraform {
  backend "local" {}
}

module "shared" {
  source = "../../modules/shared-${index % MODULES}"
}

output "settings" {
  value = file("\${path.module}/settings.yaml")
}
`;
}

function deployment(name: string): string {
  return `# The ${name} service.
resource "kubernetes_deployment_v1" "${name}" {
  metadata {
    name   = "${name}"
    labels = { app = "${name}", workspace = "in-\${terraform.workspace}" }
  }
  spec {
    replicas = terraform.workspace == "default" ? 2 : 1
    selector {
      match_labels = { app = "${name}" }
    }
    template {
      metadata {
        labels = { app = "${name}" }
      }
      spec {
        container {
          name  = "app"
          image = "nginx:1.27"
          args  = [for flag in ["quiet", "strict"] : "--\${flag}"]
          resources {
            requests = { cpu = "10m", memory = "64Mi" }
          }
        }
      }
    }
  }
  lifecycle {
    ignore_changes = [spec[0].template[0].spec[0].dns_config]
  }
}
`;
}
