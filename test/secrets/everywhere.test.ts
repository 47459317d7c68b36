/** Plants secrets by every route, makes runs succeed and fail, and searches every place that Holdfast writes. */
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { startGitea } from "../../lab/gitea.ts";
import { conditionOf, Tenant } from "../controller/tenant.ts";
import { readOnlyKubeconfig } from "../ledger/service-account.ts";
import { openInbox } from "../notify/inbox.ts";
import { ask, runs } from "../reconcile/fleets.ts";
import { host } from "../server/forged.ts";
import { inClone, serve, TOKEN } from "../server/served.ts";
import {
  afterFile,
  api,
  createNamespace,
  createRepository,
  holdfast,
  lab,
  temporaryDirectory,
  uniqueName,
} from "../support/index.ts";
import {
  CHART,
  fromVault,
  holding,
  outputs,
  plantInVault,
  refusedAtApply,
  refusedAtPlan,
  release,
  remoteState,
  stacks,
  unit,
  VAULT_VALUE,
} from "./routes.ts";

const UP = "data.terraform_remote_state.up.outputs";

/** Fails with the text around each secret that a place has. `generated` are those that no test could choose. */
function expectNoSecret(places: Record<string, unknown>, generated: string[]): void {
  const secret = new RegExp(`.{0,80}(${["Planted", ...generated].join("|")}).{0,40}`, "g");
  const found = Object.entries(places).flatMap(([place, content]) => {
    const text = typeof content === "string" ? content : JSON.stringify(content);
    expect(text.length, `${place} is empty`).toBeGreaterThan(20);
    return (text.match(secret) ?? []).map((match) => `${place}: ${match}`);
  });
  expect(found).toEqual([]);
}

function passwordIn(state: string): string {
  return /"result": ?"(\w{20})"/.exec(state)?.[1] ?? expect.fail("the state has no password");
}

/** Links are left out: they lead to the providers. */
function filesUnder(directory: string): string {
  return readdirSync(directory, { withFileTypes: true })
    .map((entry) => {
      const path = join(directory, entry.name);
      if (entry.isDirectory()) return entry.name === "providers" ? "" : filesUnder(path);
      return entry.isFile() ? readFileSync(path, "latin1") : "";
    })
    .join("\n");
}

async function ledgersIn(namespace: string): Promise<string> {
  type Stored = { data?: Record<string, string>; binaryData?: Record<string, string> };
  const lists = ["secrets", "configmaps"].map((plural) =>
    api<{ items: Stored[] }>(`/api/v1/namespaces/${namespace}/${plural}?labelSelector=holdfast.dev/ledger`),
  );
  return (await Promise.all(lists))
    .flatMap(({ items }) => items.flatMap(({ data, binaryData }) => Object.values({ ...data, ...binaryData })))
    .map((packed) => gunzipSync(Buffer.from(packed, "base64")).toString())
    .join("\n");
}

test("the CLI: terminal, JSON, the embedded ledger, files, notifications and pushed metrics", async () => {
  const [namespace, inbox] = await Promise.all([createNamespace(), openInbox()]);
  await plantInVault(namespace, "PlantedVault1");
  const reader = remoteState("up") + holding("host", `${UP}.host`);
  const dependency = 'dependency "up" { config_path = "../unit-up" }\n';
  const repo = createRepository({
    ...CHART,
    ".gitignore": "*.tfvars\nbackend.tf\n.terraform.lock.hcl\n",
    "holdfast.yaml": `guard: { disposable: ["terraform_data"] }
stacks:
  - { match: reader, dependsOn: [up] }
  - { match: second-hand, dependsOn: [reader] }`,
    "helm/values.yaml": "token: PlantedFile1\n",
    "refused-file/kind.txt": "PlantedKind",
    "var-file/terraform.tfvars": "login = PlantedUnquoted\n",
    ...stacks({
      helm:
        fromVault(namespace) +
        release(namespace, "helm", `values = [yamlencode({ login = ${VAULT_VALUE} }), sensitive(file("values.yaml"))]`),
      up: outputs("Upstream1", "one.example.com"),
      reader: `${reader + holding("login", `"db://app/\${${UP}.login}"`)}output "passed" { value = ${UP}.login }\n`,
      "second-hand": remoteState("reader") + runs("echo PASSED").replace("PASSED", `\${${UP}.passed}`),
      "refused-vault": fromVault(namespace) + refusedAtPlan(VAULT_VALUE),
      "refused-file": refusedAtPlan('sensitive(file("kind.txt"))'),
      generated: refusedAtApply(namespace, "generated"),
      comma: release(
        namespace,
        "comma",
        'set_sensitive = [{ name = "a", value = "${"Plan"}tedHead,${"Plan"}tedTail" }]',
      ),
      "var-file": 'variable "login" {}\n',
      ephemeral: `ephemeral "random_password" "app" {\n  length = 20\n  special = false\n}\n${release(
        namespace,
        "ephemeral",
        'set_wo = [{ name = "refused", value = "${"Plan"}ted${ephemeral.random_password.app.result}" }]\nset_wo_revision = 1',
      )}`,
    }),
    "unit-up/terragrunt.hcl": unit(),
    "unit-up/main.tf": outputs("Unit1", "unit.example.com"),
    "unit-down/terragrunt.hcl": unit(`${dependency}inputs = dependency.up.outputs`),
    "unit-down/main.tf": `variable "login" {}\nvariable "host" {}\n${holding("both", "[{ a = var.login }, { a = var.host }]")}`,
  });
  const env = { HOLDFAST_NOTIFY_URL: inbox.url, HOLDFAST_SLACK_URL: inbox.url, HOLDFAST_PUSHGATEWAY_URL: inbox.url };
  let terminal = "";
  const run = async (...args: string[]): ReturnType<typeof ask> => {
    const result = await ask(repo, args, env);
    terminal += result.stdout + result.stderr;
    return result;
  };
  const changesOf = ({ plan }: { plan?: { changes: { attributes: object[] }[] } }): object[] =>
    plan?.changes.flatMap(({ attributes }) => attributes) ?? [];

  const first = await run("sync", "--verbose");
  expect(first.of("refused-vault").why).toContain('no matches for kind "(sensitive)"');
  expect(first.of("refused-file").why).toContain('no matches for kind "(sensitive)"');
  expect(first.of("generated").why).toContain("cannot use (sensitive)");
  expect(first.of("comma").why).toContain('key "(sensitive)" has no value');
  expect(first.of("var-file").why).toContain("var-file/terraform.tfvars:1: Variables not allowed");
  expect(first.of("ephemeral").why).toContain("cannot use (sensitive)");
  expect(first.stderr).toContain("(local-exec): (sensitive)");
  expect(changesOf(first.of("unit-down"))).toEqual([
    { path: "input[0].a", after: '"(sensitive)"' },
    { path: "input[1].a", after: '"unit.example.com"' },
  ]);

  // Every secret is rotated. `reader` stops using its own in the same commit, so that nothing holds the old one.
  await plantInVault(namespace, "PlantedVault2");
  repo.commit({
    "helm/values.yaml": "token: PlantedFile2\n",
    "unit-up/main.tf": outputs("Unit2", "unit.example.com"),
    ...stacks({
      up: outputs("Upstream2", "two.example.com"),
      reader: `${reader + holding("login", '"none"')}output "passed" { value = "none" }\n`,
    }),
  });
  const second = await run("sync", "--verbose", "helm", "up", "reader", "unit-up", "unit-down");
  expect(second.ran.sort()).toEqual(["helm", "reader", "unit-down", "unit-up", "up"]);
  expect(changesOf(second.of("helm"))).toContainEqual(expect.objectContaining({ path: "metadata" }));
  expect(changesOf(second.of("reader"))).toEqual(
    expect.arrayContaining([
      { path: "input", before: '"one.example.com"', after: '"two.example.com"' },
      { path: "input", before: '"(sensitive)"', after: '"none"' },
    ]),
  );

  await plantInVault(namespace, "PlantedVault3");
  await run("drift", "--full", "helm");
  const readers = [["status"], ["history"], ["objects"], ["logs", "generated"], ["explain", "refused-vault"]];
  for (const { stdout } of await Promise.all(readers.map((args) => repo.holdfast(args)))) terminal += stdout;
  const files = filesUnder(repo.path(".git/holdfast"));
  expect(files).toContain("cannot use (sensitive)");
  const generated = passwordIn(repo.read("generated/terraform.tfstate"));
  expectNoSecret({ terminal, files, "notifications and metrics": inbox.received }, [generated]);
});

test("the daemon: its log, API, events and metrics, the Kubernetes ledger, comments and notifications", async () => {
  const [namespace, inbox, gitea] = await Promise.all([
    createNamespace(),
    openInbox(),
    startGitea(temporaryDirectory()),
  ]);
  afterFile(gitea.stop);
  await plantInVault(namespace, "PlantedVault");
  const local = createRepository({
    ...CHART,
    "holdfast.yaml": `forge: { kind: gitea }\nledger: { kubernetes: { namespace: ${namespace} } }`,
    ...stacks({ up: outputs("Upstream", "one.example.com"), generated: "" }),
  });
  const forge = await host(local, gitea.admin);
  const env = {
    HOLDFAST_FORGE_TOKEN: gitea.admin.token,
    HOLDFAST_NOTIFY_URL: inbox.url,
    HOLDFAST_PLAN_KUBECONFIG: await readOnlyKubeconfig(namespace),
    HOLDFAST_PLAN_ENV_VAULT_TOKEN: lab.vault.token,
  };
  const daemon = await serve(gitea.admin.remote(forge.name), { env });
  await Promise.all(["up", "generated"].map((stack) => daemon.reaches(stack, "converged")));

  const events = await daemon.events("generated");
  local.commit(stacks({ generated: refusedAtApply(namespace, "generated") }));
  local.git("push", "--quiet", "origin", "main");
  await expect.poll(() => JSON.stringify(events)).toContain("cannot use (sensitive)");
  await daemon.post("/api/pause", { stack: "generated" });
  await expect.poll(() => JSON.stringify(inbox.received)).toContain("generated");

  const proposed = stacks({
    reader: remoteState("up") + holding("both", `[{ a = ${UP}.login }, { a = ${UP}.host }]`),
    refused: fromVault(namespace) + refusedAtPlan(VAULT_VALUE),
  });
  const pull = await forge.open("change", forge.pushBranch("change", proposed));
  await expect
    .poll(async () => (await forge.comments(pull)).join(), { interval: 500 })
    .toContain("no matches for kind");
  const comments = (await forge.comments(pull)).join();
  expect(comments).toContain("one.example.com");

  const { runs: history } = await daemon.get("/api/runs");
  const answers = await Promise.all([
    ...history.map(({ id }) => daemon.get("/api/run", { id })),
    ...(["/api/stacks", "/api/fleet", "/api/drift", "/api/objects", "/api/audit"] as const).map((to) => daemon.get(to)),
    daemon.get("/api/stack", { path: "generated" }),
  ]);
  const metrics = await (
    await fetch(`${daemon.url}/metrics`, { headers: { Authorization: `Bearer ${TOKEN}` } })
  ).text();
  await daemon.process.kill();
  const ledger = await ledgersIn(namespace);
  expect(ledger).toContain("cannot use (sensitive)");
  const files = filesUnder(join(daemon.data, "clone/.git/holdfast"));
  expectNoSecret({ log: daemon.log(), answers, events, metrics, ledger, files, comments, inbox: inbox.received }, [
    passwordIn(inClone(daemon, "generated/terraform.tfstate")),
  ]);
});

test("the controller: its log, status, Events, readable plans and ledgers", async () => {
  const tenant = await Tenant.create();
  const { namespace } = tenant;
  const entry = uniqueName();
  await plantInVault(entry, "PlantedVault1");
  const controller = tenant.startController();
  await tenant.source("all", {
    ...CHART,
    "helm/main.tf": fromVault(entry) + release(namespace, "helm", `values = [yamlencode({ login = ${VAULT_VALUE} })]`),
    "refused/main.tf": fromVault(entry) + refusedAtPlan(VAULT_VALUE),
    "generated/main.tf": refusedAtApply(namespace, "generated"),
  });
  const sourceRef = { kind: "GitRepository", name: "all" };
  for (const name of ["helm", "refused", "generated"])
    await tenant.terraform(name, { sourceRef, path: name, storeReadablePlan: "human" });

  const refused = await tenant.reaches("refused", "TFExecPlanFailed");
  expect(conditionOf(refused, "Ready")?.message).toContain('no matches for kind "(sensitive)"');
  await tenant.reaches("generated", "TFExecApplyFailed");
  expect((await tenant.event("generated", "TFExecApplyFailed")).message).toContain("cannot use (sensitive)");
  await tenant.reaches("helm", "TerraformAppliedSucceed");

  await plantInVault(entry, "PlantedVault2");
  await tenant.edit("helm", { approvePlan: "" });
  await tenant.reaches("helm", "TerraformPlannedWithChanges");
  const plans = await tenant.get("configmaps");
  expect(JSON.stringify(plans)).toMatch(/metadata += \(sensitive\)\\n +name += /);

  const [status, events, ledgers] = await Promise.all([
    tenant.get("terraforms"),
    tenant.get("events"),
    ledgersIn(namespace),
  ]);
  const generated = passwordIn(JSON.stringify(await tenant.state("generated")));
  expectNoSecret({ log: tenant.log, status, events, plans, ledgers }, [generated]);

  await controller.kill();
  expect(ledgers).toContain("cannot use");
  const { json } = await holdfast(["scrub", "--controller", namespace, "--json"]);
  expect(json).toMatchObject({ scrubbed: { stacks: 3 } });
  expect(await ledgersIn(namespace)).not.toContain("cannot use");
});
