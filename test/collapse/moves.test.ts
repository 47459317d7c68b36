import { expect, test } from "vitest";
import { directoryTree } from "../../src/git/directory-tree.ts";
import type { Tree } from "../../src/git/tree.ts";
import { collapseOfTrees } from "../../src/guard/collapse-git.ts";
import { type Files, temporaryDirectory, writeFiles } from "../support/index.ts";

const OLD = ["mail", "wiki", "chat", "photos", "music", "vault", "dns", "proxy", "backup", "git"];
const NEW = ["ledger", "billing", "search", "maps", "ads", "queue", "cache", "cron", "auth", "shop"];

const backend = (key: string): string => `terraform {\n  backend "s3" {\n    key = "${key}"\n  }\n}\n`;
const code = (name: string): string => `provider "kubernetes" {
  config_path = "~/.kube/config"
}
module "ingress" {
  source = "../../modules/ingress"
  host   = "${name}.example.com"
}
resource "kubernetes_namespace" "${name}" {
  metadata {
    name = "${name}"
  }
}
`;
const UNIT = 'include "root" {\n  path = find_in_parent_folders("root.hcl")\n}\n';

const each = (names: string[], make: (name: string) => Files): Files => Object.assign({}, ...names.map(make));
const plain = (names: string[], place = (name: string): string => `stacks/${name}`): Files =>
  each(names, (name) => ({ [`${place(name)}/main.tf`]: backend(place(name)) + code(name) }));
const bare = each(OLD, (name) => ({ [`stacks/${name}/main.tf`]: code(name) }));
const beside = (file: string, text: (name: string) => string): Files => ({
  ...bare,
  ...each(OLD, (name) => ({ [`stacks/${name}/${file}`]: text(name) })),
});
const units = beside("terragrunt.hcl", () => UNIT);
const roots = beside("backend.tf", backend);
const linking = {
  ...bare,
  ...each(OLD, (name) => ({ [`stacks/${name}/backend.tf`]: { symlink: "../../backend.txt" } })),
};
const callers = each(OLD, (name) => ({
  [`envs/prod-${name}/main.tf`]: `${backend(name)}module "app" { source = "../../stacks/${name}" }`,
}));
const alike = (names: string[]): Files => each(names, (name) => ({ [`stacks/${name}/terragrunt.hcl`]: UNIT }));

function lost(before: Files, after: Files): number {
  const treeOf = (files: Files): Tree => {
    const directory = temporaryDirectory();
    writeFiles(directory, { "root.hcl": "", "modules/ingress/main.tf": "", ...files });
    return directoryTree(directory);
  };
  return collapseOfTrees(treeOf(before), treeOf(after))?.stacks.lost.length ?? 0;
}

test.each<[string, Files, Files]>([
  ["only the terragrunt.hcl files", units, bare],
  ["only the backend files", roots, bare],
  ["only what is in the backend files", roots, beside("backend.tf", () => "")],
  ["the backend file that all link to", { ...linking, "backend.txt": backend("all") }, linking],
  ["the stacks that new ones call as modules", roots, callers],
  ["ten stacks, and adding ten others with the same boilerplate", plain(OLD), plain(NEW)],
  [
    "ten stacks, and adding ten others, when all are called prod",
    plain(OLD, (name) => `${name}/prod`),
    plain(NEW, (name) => `${name}/prod`),
  ],
])("deleting %s is a collapse", (_what, before, after) => {
  expect(lost(before, after)).toBe(10);
});

test("counts the stacks that were swapped, and not those that were renamed beside them", () => {
  const renamed = plain(OLD.slice(0, 4), (name) => `stacks/my-${name}`);
  expect(lost(plain(OLD), { ...renamed, ...plain(NEW) })).toBe(6);
});

test.each<[string, Files, Files]>([
  ["renaming every stack, and its state's key with it", plain(OLD), plain(OLD, (name) => `stacks/my-${name}`)],
  [
    "renaming every stack, one level deeper, with an edit and CRLF",
    plain(OLD),
    each(OLD, (name) => ({
      [`live/eu/${name}-app/app.tf`]: (backend(`eu/${name}`) + code(name))
        .replace("../", "../../")
        .replace("example.com", "example.org")
        .replaceAll("\n", "\r\n"),
    })),
  ],
  ["renaming units that are all alike", alike(OLD), alike(NEW)],
  [
    "moving and rewriting stacks that keep their names",
    plain(OLD),
    each(OLD, (name) => ({ [`live/${name}/terragrunt.hcl`]: UNIT })),
  ],
  [
    "moving and editing environments whose stacks share their names",
    { ...plain(OLD, (name) => `dev/${name}`), ...plain(OLD, (name) => `prod/${name}`) },
    each(OLD, (name) => ({ [`aws/dev/${name}/terragrunt.hcl`]: UNIT, [`aws/prod/${name}/terragrunt.hcl`]: UNIT })),
  ],
  ["turning every stack into the module of a new one", roots, { ...bare, ...callers }],
  ["folding each backend file into main.tf", roots, plain(OLD)],
  ["leaving Terragrunt for plain backends", units, plain(OLD)],
  ["excluding the stacks while tidying them", roots, { ...plain(OLD), "holdfast.yaml": "exclude: [stacks]" }],
])("%s is no collapse", (_what, before, after) => {
  expect(lost(before, after)).toBe(0);
});
