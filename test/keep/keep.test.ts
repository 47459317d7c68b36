// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are HCL's templates
import { existsSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { BACKEND, configMap, converge, deployment, edit, loginSecret, pathOf } from "../drift/fixtures.ts";
import {
  api,
  createNamespace,
  createRepository,
  eventually,
  type TestRepository,
  temporaryDirectory,
} from "../support/index.ts";
import { editsIn, keep } from "./fixtures.ts";

const marks = temporaryDirectory();
const HOT_FIX = 'a "quoted" ${text}\nand %{ more }';
let namespace: string;
let fleet: TestRepository;

beforeAll(async () => {
  namespace = await createNamespace();
  const web = deployment("web", '"web"', `"${namespace}"`).replace('"nginx:1"', '"nginx:${var.tag}"');
  const remote = createRepository({
    "main.tf":
      'variable "color" {}\nresource "terraform_data" "it" {\n  input = var.color\n  lifecycle { ignore_changes = [input] }\n}\n',
  });
  fleet = createRepository({
    "web/remote.tf": `locals { color = "blue" }
module "far" {
  source = "git::file://${remote.dir}"
  color  = local.color
}
${configMap("near", namespace, "{ color = local.color }")}`,
    "web/main.tf": [
      `${BACKEND}variable "tag" {}\nlocals {\n  shared = { color = "blue" }\n}\n`,
      web,
      ...[configMap("own", namespace), configMap("old", namespace)],
      ...[configMap("one", namespace, "local.shared"), configMap("two", namespace, "local.shared")],
      loginSecret(namespace),
    ].join("\n"),
    "web/terraform.tfvars": 'tag = "1" # pinned\n',
    // It stops a plan that has the edit, for as long as the mark is there.
    "holdfast.yaml": `stacks:
  - match: web
    hooks:
      before: if grep -q 27 terraform.tfvars; then touch ${marks}/trying; while [ -e ${marks}/wait ]; do sleep 0.1; done; fi
`.replace("terraform.tfvars", "$(git rev-parse --show-toplevel)/web/terraform.tfvars"),
  });
  await converge(fleet);
});

test("with no findings in the ledger, says how to get some", async () => {
  const { code, stdout } = await fleet.holdfast(["fix", "--keep"]);
  expect([code, stdout]).toEqual([0, expect.stringContaining("Run holdfast drift")]);
});

test("takes its edits back when it is interrupted, and when it runs again after a kill", async () => {
  const template = { spec: { containers: [{ name: "app", image: "nginx:1.27" }] } };
  await edit("keel", pathOf(namespace, "deployments", "web"), { spec: { template } });
  writeFileSync(join(marks, "wait"), "");
  for (const signal of ["SIGINT", "SIGKILL"] as const) {
    rmSync(join(marks, "trying"), { force: true });
    const running = fleet.spawn(["fix", "--keep", "web"]);
    await eventually(() => existsSync(join(marks, "trying")));
    await running.kill(signal);
    expect(editsIn(fleet)).toHaveLength(signal === "SIGINT" ? 0 : 2);
  }
  rmSync(join(marks, "wait"));
  await fleet.holdfast(["fix", "--keep"]);
  expect(editsIn(fleet)).toEqual([]);
});

test("keeps what a held plan would undo, leaves the commit's part, and says what needs a person", async () => {
  const env = [{ name: "DEBUG", value: "1" }];
  const patches: [string, string, object][] = [
    ["deployments", "web", { spec: { replicas: 0, template: { spec: { containers: [{ name: "app", env }] } } } }],
    ["configmaps", "own", { data: { color: null, note: HOT_FIX } }],
    ["secrets", "login", { stringData: { pin: "second-pin-value" } }],
  ];
  for (const [plural, name, body] of patches) await edit("kubectl-edit", pathOf(namespace, plural, name), body);
  await api(pathOf(namespace, "configmaps", "old"), { method: "DELETE" });
  fleet.commit({ "web/more.tf": configMap("added", namespace) }, "Add a ConfigMap");
  expect((await fleet.holdfast(["sync"])).stdout).toContain("holdfast fix --keep web");

  const result = await keep(fleet);
  expect(result.unresolved).toMatchObject([
    {
      address: "kubernetes_secret_v1.login",
      file: "web/main.tf",
      reason: "the value is a secret, which is never written",
    },
  ]);
  expect(result).toMatchObject({ code: 2, files: ["web/main.tf", "web/terraform.tfvars"], alsoRead: [] });
  expect(result.kept).toHaveLength(6);
  expect(JSON.stringify(result)).not.toContain("pin-value");
  expect(editsIn(fleet)).toEqual(
    expect.arrayContaining([
      "+replicas = 0",
      '+name  = "DEBUG"',
      '+data = { note = "a \\"quoted\\" $${text}\\nand %%{ more }" }',
      '+tag = "1.27" # pinned',
    ]),
  );

  await edit("kubectl-edit", pathOf(namespace, "secrets", "login"), { stringData: { pin: "first-pin-value" } });
  fleet.commit({}, "Keep them");
  const { json } = await fleet.holdfast(["sync", "--json"]);
  const changes = [{ address: "kubernetes_config_map.added" }];
  expect(json).toMatchObject({ stacks: [{ state: "converged", plan: { changes } }] });
});

test("does not change what another resource gets, and keeps the rest", async () => {
  await edit("kubectl-edit", pathOf(namespace, "configmaps", "one"), { data: { color: "red" } });
  await edit("kubectl-edit", pathOf(namespace, "configmaps", "added"), { data: { color: "red" } });
  await edit("kubectl-edit", pathOf(namespace, "configmaps", "near"), { data: { color: "red" } });
  const { kept, unresolved, patch } = await keep(fleet, "--dry-run", "w*");
  expect(kept).toMatchObject([{ address: "kubernetes_config_map.added", file: "web/more.tf", found: '"red"' }]);
  expect(unresolved).toEqual([
    expect.objectContaining({
      reason: expect.stringContaining("would also change input of module.far.terraform_data.it"),
    }),
    {
      ...{ stack: "web", address: "kubernetes_config_map.one", path: 'data["color"]', file: "web/main.tf", line: 6 },
      reason: 'an edit here would also change data["color"] of kubernetes_config_map.two',
    },
  ]);
  expect(patch).toContain('+  data = { color = "red" }');
  expect(editsIn(fleet)).toEqual([]);
});
