import type { Files, TestRepository } from "../support/index.ts";

export const NAMES = ["a", "b", "c", "d", "e", "f"];

export function stackFile(name: string): string {
  return `terraform {\n  backend "local" {}\n}\nresource "terraform_data" "${name}" {}\n`;
}

/** Six stacks. Only `a` is applied unasked, which keeps these tests cheap. */
export function fleetFiles(settings = "", under = ""): Files {
  return {
    [`${under}holdfast.yaml`]: `${settings}\nstacks:\n  - { match: "stacks/[b-f]", apply: manual }\n`,
    ...Object.fromEntries(NAMES.map((name) => [`${under}stacks/${name}/main.tf`, stackFile(name)])),
    ...Object.fromEntries(NAMES.map((name) => [`${under}docs/${name}.md`, `About ${name}\n`])),
  };
}

/** Commits the loss of everything but stack `a`, which it changes, and adds one file. */
export function collapse(repo: TestRepository, under = ""): string {
  const lost = ["holdfast.yaml", "docs", ...NAMES.slice(1).map((name) => `stacks/${name}`)];
  const main = `${under}stacks/a/main.tf`;
  const changed = { [main]: `${repo.read(main)}resource "terraform_data" "more" {}\n`, [`${under}new.txt`]: "new\n" };
  return repo.commit({ ...Object.fromEntries(lost.map((path) => [under + path, null])), ...changed }, "Tune a");
}
