import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import type { Hosted, Pull } from "../server/forged.ts";
import { session } from "../support/environment.ts";
import { type Files, lab, temporaryDirectory } from "../support/index.ts";

/** A configuration for the engines that has the lab's providers and `external`. */
export function configWithExternal(extra = ""): string {
  const mirror = `filesystem_mirror {\n path = "${join(session.prefixes.externalProvider, "plugins")}"\n }\n`;
  const file = join(temporaryDirectory(), "engine.tfrc");
  const labs = readFileSync(lab.env.TF_CLI_CONFIG_FILE ?? "", "utf8");
  writeFileSync(file, extra + labs.replace("{\n", `{\n${mirror}`));
  return file;
}

/** A script that runs each shell command, and prints as JSON whether it succeeded. */
export function script(probes: Record<string, string>): string {
  const lines = Object.entries(probes).map(
    ([name, command]) => `if ( ${command} ) >/dev/null 2>&1; then r=yes; else r=no; fi; printf '"${name}":"%s",' $r`,
  );
  return ["printf '{'", ...lines, `printf '"done":"yes"}'`, ""].join("\n");
}

/** A file for `directory` whose `external` data source runs the probes, and puts what they found into the plan. */
export function probing(directory: string, probes: Record<string, string>): Files {
  return {
    [`${directory}/probe.sh`]: script(probes),
    [`${directory}/probe.tf`]: `terraform {
  required_providers {
    external = { source = "registry.terraform.io/hashicorp/external" }
  }
}
data "external" "probe" {
  program = ["sh", "\${path.module}/probe.sh"]
}
resource "terraform_data" "succeeded" {
  for_each = { for name, result in data.external.probe.result : name => name if result == "yes" }
}
`,
  };
}

/** The probes that a comment shows to have succeeded. */
export function succeededIn(comment: string): string[] {
  return [...comment.matchAll(/terraform_data\.succeeded\["(\w+)"\]/g)].map(([, name = ""]) => name).sort();
}

/** Waits for the status of the pull request's commit. */
export async function verdictOn(forge: Hosted, pull: Pull): Promise<{ status: string; comment: string }> {
  await expect.poll(() => forge.status(pull), { interval: 500 }).toMatch(/success|failure/);
  return { status: await forge.status(pull), comment: (await forge.comments(pull)).join() };
}

export function close(forge: Hosted, { number }: Pull): Promise<unknown> {
  return forge.api("PATCH", `/pulls/${number}`, { state: "closed" });
}
