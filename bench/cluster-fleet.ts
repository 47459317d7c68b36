import { join } from "node:path";
import { stringify } from "yaml";
import { type Files, initRepository, type Repository } from "../lab/repository.ts";
import type { Bench } from "./bench.ts";

const ROOT = `remote_state {
  backend  = "local"
  config   = { path = "\${get_terragrunt_dir()}/terraform.tfstate" }
  generate = { path = "backend.tf", if_exists = "overwrite" }
}
`;
const UNIT = 'include "root" {\n  path = find_in_parent_folders("root.hcl")\n}\n';
const BACKEND = 'terraform {\n  backend "local" {}\n}\n';

export const FIRST_STACK = "stacks/app-0";

interface Shape {
  /** Keeps its namespaces apart from those of the other fleets. */
  name: string;
  kind: "terragrunt" | "plain";
  stacks: number;
  settings?: object;
}

/** A committed fleet of independent stacks, each of a namespace, a ConfigMap and a Deployment. */
export function clusterFleet(
  bench: Pick<Bench, "directory" | "env" | "parallelism">,
  { name, kind, stacks, settings }: Shape,
): Repository {
  const files: Files = { "holdfast.yaml": stringify({ parallelism: bench.parallelism, ...settings }) };
  if (kind === "terragrunt") files["root.hcl"] = ROOT;
  for (let index = 0; index < stacks; index++) {
    const stack = `stacks/app-${index}`;
    files[`${stack}/main.tf`] = resources(`${name}-${index}`);
    if (kind === "terragrunt") files[`${stack}/terragrunt.hcl`] = UNIT;
    else files[`${stack}/backend.tf`] = BACKEND;
  }
  const fleet = initRepository(join(bench.directory, name), bench.env);
  fleet.commit(files);
  return fleet;
}

/** Commits a change to one value of one stack. */
export function changeFirstStack(fleet: Repository): void {
  const path = `${FIRST_STACK}/main.tf`;
  fleet.write({ [path]: fleet.read(path).replace(/release = "(\d+)"/, (_, old) => `release = "${Number(old) + 1}"`) });
  fleet.git("commit", "--message", "Release", path);
}

function resources(namespace: string): string {
  return `resource "kubernetes_namespace_v1" "app" {
  metadata {
    name = "${namespace}"
  }
}

resource "kubernetes_config_map_v1" "app" {
  metadata {
    name      = "app"
    namespace = kubernetes_namespace_v1.app.id
  }
  data = { release = "1" }
}

resource "kubernetes_deployment_v1" "app" {
  wait_for_rollout = false
  metadata {
    name      = "app"
    namespace = kubernetes_namespace_v1.app.id
  }
  spec {
    selector {
      match_labels = { app = "app" }
    }
    template {
      metadata {
        labels = { app = "app" }
      }
      spec {
        container {
          name  = "app"
          image = "nginx:1.27"
        }
      }
    }
  }
}
`;
}
