import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { FleetStatus } from "../../src/reconcile/status.ts";
import { afterFile, eventually, type TestRepository, temporaryDirectory } from "../support/index.ts";

export const LOCAL = 'terraform {\n  backend "local" {}\n}\n';

export function inCluster(namespace: string, suffix = "state"): string {
  return `terraform {\n  backend "kubernetes" {\n    secret_suffix = "${suffix}"\n    namespace = "${namespace}"\n  }\n}\n`;
}

/** One resource that needs no provider. */
export function data(input: string, name = "main"): string {
  return `resource "terraform_data" "${name}" { input = "${input}" }\n`;
}

export function many(amount: number): string {
  return `resource "terraform_data" "many" { count = ${amount} }\n`;
}

export function runs(command: string, { name = "script", after = "" } = {}): string {
  const provisioner = `provisioner "local-exec" { command = ${JSON.stringify(command)} }`;
  return `resource "terraform_data" "${name}" {\n  depends_on = [${after}]\n  ${provisioner}\n}\n`;
}

/** A point in an apply or a hook that a test can wait for, and let it past. */
export function gate() {
  const directory = temporaryDirectory();
  const [arrivals, opened] = [join(directory, "arrivals"), join(directory, "open")];
  const open = () => writeFileSync(opened, "");
  afterFile(() => existsSync(directory) && open());
  return {
    command: `echo >> ${arrivals}; while [ -d ${directory} ] && [ ! -e ${opened} ]; do sleep 0.05; done`,
    reached: () => eventually(() => existsSync(arrivals)),
    arrivals: () => readFileSync(arrivals, "utf8").length,
    open,
  };
}

/** Runs a command with `--json`, and indexes its stacks. */
export async function ask(repo: TestRepository, args: string[], env?: NodeJS.ProcessEnv) {
  const result = await repo.holdfast<FleetStatus>([...args, "--json"], { env });
  const { stacks = [] } = result.json;
  return {
    ...result,
    json: result.json,
    states: Object.fromEntries(stacks.map(({ path, state }) => [path, state])),
    ran: stacks.filter(({ ran }) => ran).map(({ path }) => path),
    of(path: string) {
      const stack = stacks.find((candidate) => candidate.path === path);
      if (!stack) throw new Error(`no stack ${path} in ${result.stdout}`);
      return { ...stack, why: stack.reasons.join("\n"), approval: stack.approval as string };
    },
  };
}

export function sync(repo: TestRepository, ...args: string[]) {
  return ask(repo, ["sync", ...args]);
}

/** The `input` of each resource in a local state, by name. */
export function inputsIn(repo: TestRepository, stack: string): Record<string, unknown> {
  const { resources } = JSON.parse(repo.read(`${stack}/terraform.tfstate`));
  return Object.fromEntries(resources.map(({ name, instances }) => [name, instances[0]?.attributes.input?.value]));
}
