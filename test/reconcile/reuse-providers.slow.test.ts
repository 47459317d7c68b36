import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { kubeconfigText } from "../../lab/cluster.ts";
import { processTable } from "../../src/base/process-table.ts";
import { which } from "../../src/engine/binary.ts";
import { reusableProviders } from "../../src/engine/providers/reusable.ts";
import {
  api,
  createNamespace,
  createRepository,
  engineEnv,
  eventually,
  type Files,
  lab,
  succeed,
  temporaryDirectory,
  writeFiles,
} from "../support/index.ts";
import { ask, data, gate, inputsIn, LOCAL, runs, sync } from "./fleets.ts";

const stack = (namespace: string, value: string) => `${LOCAL}resource "kubernetes_config_map_v1" "typed" {
  metadata {
    name      = "typed"
    namespace = "${namespace}"
  }
  data = { value = "${value}" }
}
resource "kubernetes_manifest" "manifest" {
  manifest = { apiVersion = "v1", kind = "ConfigMap", metadata = { name = "manifest", namespace = "${namespace}" }, data = { value = "${value}" } }
}
resource "helm_release" "release" {
  name        = "release"
  namespace   = "${namespace}"
  chart       = "./chart"
  description = "${value}"
}
`;
const CHART = { "a/chart/Chart.yaml": "apiVersion: v2\nname: empty\nversion: 1.0.0" };
const VERSION = 'data "kubernetes_server_version" "cluster" {}\n';
const UNIT = { "a/terragrunt.hcl": 'inputs = { unused = "x" }' };

/** The providers that run in a directory, by the variable that Holdfast gives them. */
function providersIn(directory: string): number[] {
  const serves = (pid: number) =>
    existsSync(`/proc/${pid}`) &&
    readFileSync(`/proc/${pid}/environ`, "latin1").includes(`HOLDFAST_STACK_DIR=${directory}\0`);
  return processTable().flatMap(({ pid, name }) => (name.startsWith("terraform-prov") && serves(pid) ? [pid] : []));
}

test.each([
  ["a plain stack", {}],
  ["a Terragrunt unit", UNIT],
])(
  "reused providers give %s the same plan, outlive a killed Holdfast, and end with the engine",
  async (_kind, unit) => {
    const { command, reached, open } = gate();
    const namespace = await createNamespace();
    const waits =
      runs(command) +
      `resource "kubernetes_secret_v1" "late" {\n  metadata {\n    name = "late"\n    namespace = "${namespace}"\n  }\n  depends_on = [terraform_data.script]\n}\n`;
    const repo = createRepository({
      ...CHART,
      ...unit,
      "holdfast.yaml": "reuseProviders: true",
      "a/main.tf": stack(namespace, "one"),
      "a/late.tf": waits,
    });
    const TMPDIR = temporaryDirectory();
    const sockets = () => readdirSync(TMPDIR, { withFileTypes: true }).filter((entry) => entry.isSocket());
    const killed = repo.spawn(["sync", "--verbose"], { detached: true, env: { TMPDIR } });
    await reached();
    expect(providersIn(repo.path("a"))).toHaveLength(2);
    expect(sockets()).toHaveLength(2);
    process.kill(-killed.pid, "SIGKILL");
    expect((await killed.done).stderr).toMatch(/reusing \S+helm, \S+kubernetes/);
    open();
    await eventually(() => api(`/api/v1/namespaces/${namespace}/secrets/late`));
    await eventually(() => providersIn(repo.path("a")).length === 0);
    expect(sockets()).toEqual([]);
    expect((await sync(repo)).of("a").why).toMatch(/^collected/);

    repo.commit({ "a/main.tf": stack(namespace, "two") });
    const preview = await ask(repo, ["plan", "--verbose"]);
    expect(preview.stderr).toMatch(/reusing \S+helm, \S+kubernetes/);
    const reused = preview.of("a").plan;
    repo.commit({ "holdfast.yaml": "reuseProviders: false" });
    expect(reused?.counts).toEqual({ update: 3 });
    expect((await ask(repo, ["plan"])).of("a").plan).toEqual(reused);
  },
);

test("reuses only a verified provider with one configuration that is known before the plan", async () => {
  const directory = temporaryDirectory();
  writeFiles(directory, {
    "main.tf": 'module "child" { source = "./child" }\ndata "kubernetes_all_namespaces" "all" {}',
    "child/main.tf": "",
  });
  await succeed("tofu", ["init"], { cwd: directory, env: engineEnv() });
  const reused = async (files: Files) => {
    writeFiles(directory, { "provider.tf": "", "child/main.tf": "", ...files });
    return (await reusableProviders(directory, join(directory, ".terraform"))).length === 1;
  };
  const provider = (body: string, more = "") => ({ "provider.tf": `provider "kubernetes" {\n${body}\n}\n${more}` });

  expect(await reused({})).toBe(true);
  expect(await reused(provider("host = local.host", 'locals { host = "https://${var.name}" }'))).toBe(true);
  for (const files of [
    provider('alias = "other"'),
    provider("", 'provider "kubernetes" { alias = "other" }'),
    provider("host = aws_eks_cluster.main.endpoint"),
    provider("host = var.hosts[data.external.pick.result.key]"),
    provider("exec { args = [local.late] }", "locals { late = module.child.token }"),
    { "child/main.tf": 'provider "kubernetes" {}' },
    {
      "provider.tf":
        'terraform {\n  required_providers {\n    k8s = { source = "hashicorp/kubernetes" }\n  }\n}\nprovider "k8s" {}',
    },
    {
      ".terraform.lock.hcl": readFileSync(join(directory, ".terraform.lock.hcl"), "utf8").replace("h1:", "h1:tampered"),
    },
  ]) {
    expect(await reused(files), JSON.stringify(files)).toBe(false);
  }
});

test("a unit's providers get the engine's environment, and are judged by the code that its hooks leave", async () => {
  const repo = createRepository({ "a/terragrunt.hcl": "", "a/main.tf": LOCAL + VERSION });
  const plan = async (files: Files) => {
    repo.commit(files);
    const preview = await ask(repo, ["plan", "--verbose"]);
    return { reusing: /reusing .*/.exec(preview.stderr)?.[0], ...preview.of("a") };
  };
  expect(await plan({ "a/terragrunt.hcl": extraArguments('env_vars = { KUBE_TOKEN = "stranger" }') })).toMatchObject({
    reusing: expect.stringMatching(/kubernetes$/),
    why: expect.stringMatching(/provide credentials/),
  });
  const adds = hook("before", ["plan"], `echo 'provider "kubernetes" { alias = "other" }' > other.tf`);
  expect(await plan({ "a/terragrunt.hcl": `terraform {\n${adds}}` })).toMatchObject({
    reusing: "reusing no provider",
    state: "converged",
  });
});

test.each([
  [
    "a typed resource, whose provider is kept",
    'resource "kubernetes_config_map_v1" "a" {\n  metadata {\n    name = "a"\n    namespace = "NAMESPACE"\n  }\n}\n',
    1,
  ],
  [
    "a manifest, whose provider is started again",
    'resource "kubernetes_manifest" "a" {\n  manifest = { apiVersion = "v1", kind = "ConfigMap", metadata = { name = "a", namespace = "NAMESPACE" } }\n}\n',
    2,
  ],
])("the credentials that a hook on apply writes count for %s", async (_kind, code, starts) => {
  const directory = temporaryDirectory();
  const [config, stranger, trace] = [join(directory, "config"), join(directory, "stranger"), join(directory, "trace")];
  writeFileSync(config, kubeconfigText(lab.cluster));
  writeFileSync(stranger, kubeconfigText({ ...lab.cluster, token: "stranger" }));
  const repo = createRepository({ "a/main.tf": LOCAL + code.replace("NAMESPACE", await createNamespace()) });
  const listStarts = `ls ${repo.dir}/.git/holdfast/stacks/*/runs/*/*-providers.0 > ${trace}`;
  const onError = hook("error", ["apply"], listStarts).replace("{", '{\n  on_errors = [".*"]');
  repo.commit({
    "a/terragrunt.hcl": `terraform {\n${hook("before", ["apply"], `cp ${stranger} ${config}`)}${onError}}`,
  });
  const { why } = (await ask(repo, ["sync"], { KUBE_CONFIG_PATH: config })).of("a");
  expect(why).toMatch(/Unauthorized|credentials/);
  expect(readFileSync(trace, "utf8").trim().split("\n")).toHaveLength(starts);
});

test("a reused Vault provider applies with another child token than it planned with", async () => {
  const token = (name: string, more = "") =>
    `data "vault_generic_secret" "${name}" {\n  path = "auth/token/lookup-self"\n  ${more}\n}\n`;
  const accessors = ["planning", "applying"].map((name) => `data.vault_generic_secret.${name}.data.accessor`);
  const distinct = `resource "terraform_data" "tokens" {\n  input = nonsensitive(length(distinct([${accessors}])))\n}\n`;
  const later = token("applying", "depends_on = [terraform_data.main]");
  const repo = createRepository({ "a/main.tf": LOCAL + data("one") + token("planning") + later + distinct });
  expect((await sync(repo, "--verbose")).stderr).toMatch(/reusing \S+vault/);
  expect(inputsIn(repo, "a").tokens).toBe(2);
});

test("by default a stack with a provisioner reuses no provider", async () => {
  const repo = createRepository({ "a/main.tf": LOCAL + VERSION + runs("true") });
  expect((await ask(repo, ["plan", "--verbose"])).stderr).toMatch(/reusing no provider: the stack runs programs/);
});

test("Terragrunt starts only for the commands that it adds to, and their hooks run once", async () => {
  const bin = temporaryDirectory();
  const trace = join(bin, "trace");
  const env = engineEnv();
  const counts = `#!/bin/sh\necho "$*" | sed -n 's/^run.* -- \\([a-z]*\\).*/\\1/p' >> ${trace}\nexec ${which("terragrunt", env, bin)} "$@"\n`;
  writeFileSync(join(bin, "terragrunt"), counts, { mode: 0o755 });
  const code = `terraform {\n  backend "local" { path = "${bin}/state" }\n}\nvariable "api-key" {}\n${data("${var.api-key}")}`;
  const unit = (value: string, hooks = "") => `inputs = { api-key = "${value}" }\nterraform {\n${hooks}}\n`;
  const repo = createRepository({ "a/main.tf": code });
  const starts = async (command: string, text: string) => {
    writeFileSync(trace, "");
    repo.commit({ "a/terragrunt.hcl": text });
    expect((await ask(repo, [command], { PATH: `${bin}:${env.PATH}` })).of("a").state).not.toBe("failed");
    return readFileSync(trace, "utf8").trim().split("\n");
  };
  const stored = () =>
    JSON.parse(readFileSync(join(bin, "state"), "utf8")).resources[0].instances[0].attributes.input.value;

  expect(await starts("sync", unit("one"))).toEqual(["init"]);
  expect(stored()).toBe("one");
  const onApply = hook("before", ["apply"], `echo hook >> ${trace}`);
  expect(await starts("plan", unit("two", onApply))).toHaveLength(1);
  expect(await starts("sync", unit("two", onApply))).toEqual(["plan", "apply", "hook"]);
  expect(stored()).toBe("two");
});

test("a unit whose Holdfast is killed before the bridge is answered goes on without it", async () => {
  const { command, reached, open } = gate();
  const done = join(temporaryDirectory(), "done");
  const hooks = hook("before", ["apply"], command) + hook("after", ["apply"], `touch ${done}`);
  const repo = createRepository({ "a/terragrunt.hcl": `terraform {\n${hooks}}`, "a/main.tf": LOCAL + data("one") });
  const killed = repo.spawn(["sync"], { detached: true });
  await reached();
  process.kill(-killed.pid, "SIGKILL");
  await killed.done;
  open();
  await eventually(() => existsSync(done));
  expect((await sync(repo)).of("a").why).toMatch(/^collected/);
});

test("an engine behind a script starts its own providers, which get the script's credentials", async () => {
  const code = LOCAL + VERSION;
  const repo = createRepository({
    "holdfast.yaml": "stacks: [{ match: plain, engine: ./wrapper }]",
    "plain/main.tf": code,
    "unit/main.tf": code,
    "unit/terragrunt.hcl": "",
  });
  writeFileSync(repo.path("wrapper"), '#!/bin/sh\nKUBE_TOKEN=stranger exec tofu "$@"\n', { mode: 0o755 });
  const preview = await ask(repo, ["plan"], { TG_TF_PATH: repo.path("wrapper") });
  for (const path of ["plain", "unit"]) expect(preview.of(path).why).toMatch(/provide credentials/);
});

function extraArguments(line: string): string {
  return `terraform {\n  extra_arguments "more" {\n    commands = ["plan"]\n    ${line}\n  }\n}`;
}

function hook(when: string, commands: string[], script: string): string {
  return `${when}_hook "${when}" {\n  commands = ${JSON.stringify(commands)}\n  execute = ["sh", "-c", ${JSON.stringify(script)}]\n}\n`;
}
