import { join } from "node:path";
import { stringify } from "yaml";
import { type Files, initRepository, type Repository } from "../lab/repository.ts";
import type { Bench } from "./bench.ts";

const VAULT = `data "vault_kv_secret_v2" "platform" {
  mount = "secret"
  name  = "benchmark"
}
`;
/** The hook is a cheap one, so that the rows measure what having one costs. */
const root = (name: string): string => `remote_state {
  backend  = "pg"
  generate = { path = "backend.tf", if_exists = "overwrite" }
  config = {
    conn_str    = get_env("PG_CONN_STR")
    schema_name = "${name}-\${basename(get_terragrunt_dir())}"
  }
}

generate "vault" {
  path      = "vault.tf"
  if_exists = "overwrite"
  contents  = <<-EOT
${VAULT}EOT
}

terraform {
  before_hook "signed_in" {
    commands = ["plan", "apply"]
    execute  = ["sh", "-c", "test -n \\"$VAULT_TOKEN\\""]
  }
}
`;
const UNIT = 'include "root" {\n  path = find_in_parent_folders("root.hcl")\n}\n';
const AFTER_PLATFORM = 'dependency "platform" {\n  config_path  = "../app-0"\n  skip_outputs = true\n}\n';
const backend = (schema: string): string => `terraform {\n  backend "pg" {\n    schema_name = "${schema}"\n  }\n}\n`;

const FIRST_STACK = "stacks/app-0";

interface Shape {
  /** Keeps its namespaces apart from those of the other fleets. */
  name: string;
  kind: "terragrunt" | "plain";
  stacks: number;
}

/**
 * A committed fleet whose stacks each have a namespace, a ConfigMap, a Secret and a Deployment, keep their state in
 * PostgreSQL and read one Vault secret. Units also have a hook, and wait for the first unit without reading its outputs.
 */
export function clusterFleet(
  bench: Pick<Bench, "directory" | "env" | "parallelism" | "namespaces">,
  { name, kind, stacks }: Shape,
): Repository {
  const files: Files = { "holdfast.yaml": stringify({ parallelism: bench.parallelism }) };
  if (kind === "terragrunt") files["root.hcl"] = root(name);
  for (let index = 0; index < stacks; index++) {
    const stack = `stacks/app-${index}`;
    bench.namespaces.push(`${name}-${index}`);
    files[`${stack}/main.tf`] = resources(`${name}-${index}`);
    if (kind === "terragrunt") files[`${stack}/terragrunt.hcl`] = index === 0 ? UNIT : UNIT + AFTER_PLATFORM;
    else files[`${stack}/shared.tf`] = backend(`${name}-app-${index}`) + VAULT;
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

resource "kubernetes_secret_v1" "app" {
  metadata {
    name      = "app"
    namespace = kubernetes_namespace_v1.app.id
  }
  data = { token = data.vault_kv_secret_v2.platform.data["token"] }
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
