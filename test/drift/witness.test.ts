import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import fc from "fast-check";
import { beforeAll, expect, test } from "vitest";
import { installExternalSecretsCrds } from "../../lab/stand-ins/external-secrets.ts";
import { accountEnv } from "../ledger/service-account.ts";
import {
  api,
  createNamespace,
  createRepository,
  eventually,
  ifNotFound,
  lab,
  type TestRepository,
  temporaryDirectory,
} from "../support/index.ts";
import {
  BACKEND,
  configMap,
  converge,
  type Drift,
  deployment,
  drift,
  edit,
  externalSecret,
  loginSecret,
  metadata,
  pathOf,
  startRecorder,
} from "./fixtures.ts";

let repository: TestRepository;
let namespace: string;
let first: Drift;

const core = (plural: string, name: string): string => pathOf(namespace, plural, name);
const web = (): string => pathOf(namespace, "deployments", "web");
const external = (): string => pathOf(namespace, "externalsecrets", "vault");

beforeAll(async () => {
  namespace = await createNamespace("witness");
  await installExternalSecretsCrds(lab.cluster);
  repository = createRepository({
    "data/main.tf":
      BACKEND + ["a", "b", "c"].map((name) => configMap(name, namespace)).join("") + loginSecret(namespace),
    "net/main.tf": `${BACKEND}resource "kubernetes_service_v1" "web" {
  wait_for_load_balancer = false
  ${metadata("web", namespace)}
  spec {
    type     = "LoadBalancer"
    selector = { app = "web", tier = "front" }
    port { port = 80 }
  }
}
`,
    "work/main.tf": BACKEND + deployment("web", '"web"', `"${namespace}"`) + externalSecret("vault", namespace),
  });
  await converge(repository);
  await eventually(async () => (await api(web())).metadata.annotations?.["deployment.kubernetes.io/revision"] === "1");
  first = await drift(repository);
  // A Service has no generation, so a stamp from the second in which it was written is moved by any later write.
  await drift(repository, ["--full", "net"]);
});

test("has a witness from the apply", () => {
  expect(first.code).toBe(0);
  expect(first.planned).not.toContain("data");
});

test("starts no engine on a quiet fleet, lists each kind once, and reads only the metadata of data", async () => {
  const { env, requests: all } = await startRecorder();
  expect(await drift(repository, [], env)).toMatchObject({ code: 0, planned: [] });
  // Health is read in the objects' namespace, and witnesses in the whole cluster.
  const forHealth = all.filter(({ url }) => url.includes(`/namespaces/${namespace}/`));
  const readWhole = forHealth.filter(({ accept }) => !accept?.includes("PartialObjectMetadata"));
  expect(readWhole.map(({ url }) => url.split(`${namespace}/`)[1]?.split(/[/?]/)[0]).sort()).toEqual([
    "deployments",
    "events",
    "externalsecrets",
    "pods",
    "services",
  ]);
  const requests = all.filter((request) => !forHealth.includes(request));
  const lists = requests.filter(({ url }) => url.includes("limit="));
  expect(
    lists
      .map(({ url }) => /(\w+)\?/.exec(url)?.[1])
      .filter((kind, at, all) => all.indexOf(kind) === at)
      .sort(),
  ).toEqual(["configmaps", "deployments", "externalsecrets", "secrets", "services"]);
  expect(lists.filter(({ url }) => !url.includes("continue="))).toHaveLength(5);
  expect(new Set(lists.map(({ accept }) => accept))).toEqual(
    new Set(["application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"]),
  );
  expect(new Set(requests.filter((request) => !lists.includes(request)).map(({ url }) => url))).toEqual(
    new Set(["/api/v1", "/api/v1/namespaces/kube-system", "/apis/apps/v1", "/apis/external-secrets.io/v1"]),
  );
});

test("is not moved by status updates, with or without a generation", async () => {
  await edit("metallb", `${core("services", "web")}/status`, {
    status: { loadBalancer: { ingress: [{ ip: "192.0.2.1" }] } },
  });
  await edit("operator", `${external()}/status`, { status: { conditions: [{ type: "Ready", status: "True" }] } });
  await edit("operator", `${web()}/status`, { status: { collisionCount: 1 } });
  expect(await drift(repository)).toMatchObject({ code: 0, planned: [] });
});

test("says what a quick check does not cover without the right to list", async () => {
  await api(`/api/v1/namespaces/${namespace}/serviceaccounts`, {
    method: "POST",
    body: { metadata: { name: "nobody" } },
  });
  const result = await drift(repository, ["--quick"], await accountEnv(namespace, "nobody"));
  expect(result.planned).toEqual([]);
  expect(result.stack("net").uncovered).toMatch(/cannot list resource "services"/);
});

test("finds all that a full check finds, after random edits to random objects", async () => {
  type Edit = (manager: string, value: number) => Promise<unknown>;
  const patch =
    (path: () => string, body: (value: number) => object): Edit =>
    (manager, value) =>
      edit(manager, path(), body(value));
  const pod = (container: object): object => ({
    spec: { template: { spec: { containers: [{ name: "app", ...container }] } } },
  });
  const service = (): string => core("services", "web");
  const edits: Edit[] = [
    patch(
      () => core("configmaps", "a"),
      (value) => ({ data: { color: `c${value}` } }),
    ),
    patch(
      () => core("configmaps", "b"),
      () => ({ data: { color: null } }),
    ),
    patch(
      () => core("secrets", "login"),
      (value) => ({ stringData: { pin: `pin-${value}` } }),
    ),
    () => api(core("configmaps", "c"), { method: "DELETE" }).catch(ifNotFound),
    patch(service, (value) => ({ spec: { selector: { app: `v${value}` } } })),
    patch(service, () => ({ spec: { selector: { tier: null } } })),
    patch(service, (value) => ({ metadata: { labels: { owner: `o${value}` } } })),
    patch(
      () => `${service()}/status`,
      (value) => ({ status: { loadBalancer: { ingress: [{ ip: `192.0.2.${value}` }] } } }),
    ),
    patch(
      () => `${web()}/scale`,
      (value) => ({ spec: { replicas: value } }),
    ),
    patch(web, (value) => pod({ image: `nginx:${value}` })),
    patch(external, (value) => ({ spec: { refreshInterval: `${value}h` } })),
    patch(
      () => `${external()}/status`,
      (value) => ({ status: { conditions: [{ type: "Ready", reason: `r${value}` }] } }),
    ),
  ];
  const step = fc.tuple(
    fc.constantFrom(...edits),
    fc.constantFrom("kubectl-edit", "operator", "HashiCorp"),
    fc.integer({ min: 2, max: 9 }),
  );
  const summary = ({ stacks }: Drift): unknown =>
    stacks.map(({ path, state, findings }) => ({ path, state, findings }));
  let before = summary(first);
  let changes = 0;
  for (const round of fc.sample(fc.array(step, { minLength: 2, maxLength: 3 }), { seed: 4, numRuns: 4 })) {
    for (const [change, manager, value] of round) await change(manager, value);
    const witnessed = summary(await drift(repository, ["--quick"]));
    const full = summary(await drift(repository, ["--full"]));
    expect(witnessed).toEqual(full);
    if (!isDeepStrictEqual(full, before)) changes++;
    before = full;
  }
  expect(changes).toBeGreaterThanOrEqual(3);
});

test("reports a stack that was applied from a newer revision as such", async () => {
  const newer = repository.commit({ "extra/main.tf": `${BACKEND}output "n" { value = 1 }\n` });
  const newest = repository.commit({ "extra/main.tf": `${BACKEND}output "n" { value = 2 }\n` });
  expect((await repository.holdfast(["sync", "extra"])).code).toBe(0);
  repository.git("checkout", "--quiet", newer);
  const { stack } = await drift(repository, ["extra"]);
  expect(stack("extra")).toMatchObject({
    planned: false,
    findings: [],
    newer: newest,
    reasons: [expect.stringContaining("newer than this checkout")],
  });
});

test("plans a stack again after a failed check, also in a quick one, until a check gets through", async () => {
  const broken = join(temporaryDirectory(), "broken");
  const fragile = createRepository({
    "holdfast.yaml": `stacks:\n  - match: app\n    hooks: { before: ["test ! -e ${broken}"] }\n`,
    "app/main.tf": `${BACKEND}resource "terraform_data" "a" {}\n`,
  });
  await converge(fragile);
  // The first time round it has no witness, and the second time one that stands still.
  for (let round = 0; round < 2; round++) {
    writeFileSync(broken, "");
    expect((await drift(fragile, ["--full"])).code).toBe(1);
    const again = await drift(fragile, ["--quick"]);
    expect(again).toMatchObject({ code: 1, stacks: [{ state: "failed", because: "its last check failed" }] });
    const status = await fragile.holdfast(["status"]);
    expect([status.code, status.stdout]).toEqual([
      0,
      expect.stringMatching(/^converged +app\n +its last drift check failed\n +check again: holdfast drift\n/),
    ]);
    rmSync(broken);
    expect(await drift(fragile, ["--quick"])).toMatchObject({ code: 0, planned: ["app"] });
  }
  expect((await fragile.holdfast(["status"])).stdout).not.toContain("drift check");
  expect(await drift(fragile, ["--quick"])).toMatchObject({ code: 0, planned: [] });
});

test("does not vouch for a stack whose variable comes from a command or a hook", async () => {
  const fetched = createRepository({
    "holdfast.yaml": `stacks:
  - match: app
    envFrom: { TF_VAR_pin: "echo first-pin" }
    hooks: { before: ['echo size = 1 > $HOLDFAST_STACK_DIR/got.auto.tfvars'], always: ['rm $HOLDFAST_STACK_DIR/got.auto.tfvars'] }
`,
    "app/main.tf": `${BACKEND}variable "pin" {}\nvariable "size" {}\nresource "terraform_data" "a" { input = var.pin }\n`,
  });
  await converge(fetched);
  await drift(fetched);
  expect((await drift(fetched, ["--quick"])).stack("app").uncovered).toContain("TF_VAR_pin");
  const { stdout } = await fetched.holdfast(["status", "app", "--json"]);
  expect(stdout).toContain("only a plan can check app/got.auto.tfvars, which a hook writes");
});

test("does not vouch for a unit whose own hook writes a file for the plan, and does for one whose hook writes none", async () => {
  const outside = temporaryDirectory();
  writeFileSync(join(outside, "value"), "one");
  const unit = (script: string, source = ""): string => `include "root" { path = find_in_parent_folders("root.hcl") }
terraform {
  ${source && `source = "${source}"`}
  before_hook "fetch" {
    commands = ["plan"]
    execute  = ["sh", "-c", "${script}"]
  }
  after_hook "tidy" {
    commands = ["apply"]
    execute  = ["rm", "-f", "got.txt"]
  }
}
`;
  const reading = (file: string): string => `resource "terraform_data" "a" { input = file("${file}") }\n`;
  const remote = `git::file://${createRepository({ "main.tf": reading("in/got.txt"), "README.md": "" }).dir}`;
  const units = createRepository({
    ".gitignore": "got.*\n.terra*\n",
    "root.hcl": `remote_state {
  backend  = "local"
  generate = { path = "backend.tf", if_exists = "overwrite" }
  config   = { path = "${outside}/\${path_relative_to_include()}.tfstate" }
}
generate "size" {
  path              = "size.auto.tfvars"
  if_exists         = "overwrite"
  disable_signature = true
  contents          = ""
}
`,
    "data/terragrunt.hcl": unit(`cp ${outside}/value got.txt`),
    "data/main.tf": reading("got.txt"),
    "loaded/terragrunt.hcl": unit("touch got.auto.tfvars got.tf", "../module"),
    "idle/terragrunt.hcl": unit("touch got.log", "../module"),
    "module/main.tf": reading("tracked.txt"),
    "module/tracked.txt": "tracked",
    "remote/terragrunt.hcl": unit("mkdir -p in && touch in/got.txt", remote),
    "remote-idle/terragrunt.hcl": unit(
      "true",
      `git::file://${createRepository({ "main.tf": reading("main.tf") }).dir}`,
    ),
  });
  await converge(units);
  const { json } = await units.holdfast(["status", "--json"]);
  const unchecked = (files: string) => [`only a plan can check ${files}, which a hook writes`];
  expect(json).toMatchObject({
    stacks: [
      { path: "data", unchecked: unchecked("data/got.txt") },
      expect.not.objectContaining({ unchecked: expect.anything() }),
      { path: "loaded", unchecked: unchecked("loaded/got.tf, loaded/got.auto.tfvars") },
      { path: "remote", unchecked: unchecked("remote/in/got.txt") },
      expect.not.objectContaining({ unchecked: expect.arrayContaining([expect.stringContaining("hook")]) }),
    ],
  });
  writeFileSync(join(outside, "value"), "two");
  expect((await drift(units, ["data"])).stack("data").state).toBe("drifted");
});

test("does not vouch for a unit whose input comes from run_cmd", async () => {
  const unit = createRepository({
    "app/terragrunt.hcl": 'inputs = { pin = run_cmd("--terragrunt-quiet", "echo", "one") }\n',
    "app/main.tf": `terraform {\n  backend "local" { path = "${temporaryDirectory()}/state" }\n}
variable "pin" {}\nresource "terraform_data" "a" { input = var.pin }\n`,
  });
  await converge(unit);
  expect((await drift(unit, ["--quick"])).stack("app").uncovered).toContain("run_cmd");
});
