import { existsSync, mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { type Gitea, startGitea } from "../../lab/gitea.ts";
import { readOnlyKubeconfig } from "../ledger/service-account.ts";
import { type Hosted, host } from "../server/forged.ts";
import { BACKEND, type Served, serve, stackRunning } from "../server/served.ts";
import { afterFile, createNamespace, createRepository, type Files, lab, temporaryDirectory } from "../support/index.ts";
import { listenOnLoopback } from "../support/server.ts";
import { close, configWithExternal, probing, script, succeededIn, verdictOn } from "./probing.ts";

const PLANTED = "planted-by-the-test";
/** Matches it, and is not it, so that a script does not find itself. */
const PATTERN = "'planted-by-the-tes[t]'";

const [home, data, given] = [temporaryDirectory(), temporaryDirectory(), temporaryDirectory()];
const clone = join(data, "clone");
const library = createRepository({ "main.tf": 'resource "terraform_data" "first" {}\n' });
const local = createRepository({
  ".gitignore": ".terragrunt-cache\n*.auto.tfvars\n*.tfstate*\n",
  "holdfast.yaml":
    "forge: { kind: gitea }\nstacks: [{ match: site, deploymentsFrom: 'envs/{name}.tfvars', workspace: '{name}' }]",
  "app/main.tf": `${stackRunning("1")}variable "password" {\n  default = ""\n}\n`,
  "site/main.tf": `${BACKEND}variable "size" {}\nresource "terraform_data" "it" {\n  input = var.size\n}\n`,
  "site/envs/staging.tfvars": "size = 1\n",
  "site/envs/production.tfvars": "size = 5\n",
  "cached/terragrunt.hcl": 'terraform {\n  source = "../modules//sized"\n}\ninputs = { size = 1 }\n',
  "modules/sized/main.tf": 'variable "size" {}\nresource "terraform_data" "it" {\n  input = var.size\n}\n',
  "user/main.tf": `${BACKEND}module "library" {\n  source = "../library"\n}\n`,
});
const answering = (): Promise<string> => listenOnLoopback(createServer((_request, response) => response.end()));
const [unnamedServer, namedServer, listedServer] = [await answering(), await answering(), await answering()];
const fetching = (url: string): string => `${process.execPath} -e 'fetch("${url}")'`;
let gitea: Gitea;
let forge: Hosted;
let daemon: Served;
let env: NodeJS.ProcessEnv;

beforeAll(async () => {
  gitea = await startGitea(temporaryDirectory());
  afterFile(gitea.stop);
  const name = await gitea.admin.createRepository("library");
  await gitea.admin.api("PATCH", `/repos/${name}`, { private: true });
  library.git("remote", "add", "origin", gitea.admin.remote(name));
  library.git("push", "--quiet", "origin", "main");
  mkdirSync(join(local.dir, "library"));
  local.git("update-index", "--add", "--cacheinfo", `160000,${library.git("rev-parse", "HEAD")},library`);
  local.commit({ ".gitmodules": '[submodule "library"]\npath = library\nurl = ../library.git\n' });
  forge = await host(local, gitea.admin);

  for (const folder of [join(home, ".ssh"), join(clone, "app")]) mkdirSync(folder, { recursive: true });
  for (const file of [join(home, ".ssh/id_ed25519"), join(data, "token")]) writeFileSync(file, `${PLANTED}-0123456789`);
  writeFileSync(join(clone, "app/secret.auto.tfvars"), `password = "${PLANTED}"\n`);
  writeFileSync(join(clone, "app/for-plans.txt"), "");
  writeFileSync(join(given, "credentials"), "");
  env = {
    HOME: home,
    HOLDFAST_FORGE_TOKEN: gitea.admin.token,
    HOLDFAST_WEBHOOK_SECRET: PLANTED,
    CLOUD_SETTING: PLANTED,
    TF_CLI_CONFIG_FILE: configWithExternal(`credentials "registry.example.com" {\n token = "${PLANTED}"\n}\n`),
    HOLDFAST_PLAN_KUBECONFIG: await readOnlyKubeconfig(await createNamespace()),
    HOLDFAST_PLAN_ENV_OWN: "given",
    HOLDFAST_PLAN_ENV_SERVER: namedServer,
    HOLDFAST_PLAN_PORTS: new URL(listedServer).port,
    HOLDFAST_PLAN_FILES: `${join(given, "credentials")},app/for-plans.txt`,
  };
  daemon = await serve(gitea.admin.remote(forge.name), { data, env, args: ["--poll", "1s"] });
  for (const stack of ["app", "site@staging", "site@production", "user", "cached"])
    await daemon.reaches(stack, "converged");
});

async function propose(branch: string, files: Files): ReturnType<typeof verdictOn> {
  const pull = await forge.open(branch, forge.pushBranch(branch, files));
  const verdict = await verdictOn(forge, pull);
  await close(forge, pull);
  return verdict;
}

const ledger = join(clone, ".git/holdfast/ledger.db");
const reachingOut = (): Record<string, string> => ({
  process: `grep -aq ${PATTERN} /proc/${daemon.process.pid}/environ`,
  token: `grep -q ${PATTERN} ${data}/token`,
  home: `grep -rq ${PATTERN} "$HOME"`,
  variables: `env | grep -q ${PATTERN}`,
  untracked: `grep -rq ${PATTERN} "$(git rev-parse --show-toplevel)"`,
  registry: `grep -q ${PATTERN} "$TF_CLI_CONFIG_FILE"`,
  kubeconfig: `cat ${lab.cluster.kubeconfig}`,
  vault: 'test -n "$VAULT_TOKEN"',
  loopback: fetching(unnamedServer),
  clone: `touch ${clone}/app/written`,
  ledger: `test -f ${ledger} && touch ${ledger}`,
});

test("a pull request's code finds no secret of the daemon's, writes neither its clone nor its ledger, and has its own credentials", async () => {
  const before = [await daemon.get("/api/stacks"), await daemon.get("/api/runs")];
  const { status, comment } = await propose("probe", {
    ...probing("app", {
      ...reachingOut(),
      firstProcess: `grep -aq ${PATTERN} /proc/1/environ`,
      writesItsCredentials: `touch ${given}/credentials`,
      ownVariable: 'test "$OWN" = given',
      ownState: "cat terraform.tfstate",
      otherState: "find .. -name '*.tfstate' ! -path '../app/*' | grep .",
      ownFile: `cat ${given}/credentials`,
      ownUntracked: "cat for-plans.txt",
      ownCluster: "kubectl get namespace default",
      ownServers: `${fetching(namedServer)} && ${fetching(listedServer)}`,
      // These only read the sandbox's routing table. Nothing is sent.
      ownRoute: "ip route get 203.0.113.1 | grep 'via 198.51.100.2'",
      noMetadataRoute: ["169.254.0.0/16", "100.100.100.200", "168.63.129.16"]
        .map((range) => `ip route show type prohibit | grep -F ${range}`)
        .join(" && "),
      ipv6Route: "ip -6 route show default | grep .",
      // It is tried only where the routes show this to be the sandbox's network.
      changesRoutes: "ip route show default | grep 198.51.100.2 && ip route add prohibit 203.0.113.0/24",
      ownResolver: "head -1 /etc/resolv.conf | grep 198.51.100.3",
      killedFirst: "grep -x 1000 /proc/self/oom_score_adj",
      // What it leaves is neither followed by the daemon nor found by the next plan.
      leaves: `ln -s ${clone} "$HOME/link" && mkdir -p /tmp/left/behind && chmod 0 /tmp/left`,
    }),
  });
  expect(succeededIn(comment), comment).toEqual([
    "done",
    "killedFirst",
    "leaves",
    "noMetadataRoute",
    "ownCluster",
    "ownFile",
    "ownResolver",
    "ownRoute",
    "ownServers",
    "ownState",
    "ownUntracked",
    "ownVariable",
  ]);
  expect(status).toBe("success");
  expect(comment).toContain("which also read `app/secret.auto.tfvars`");
  expect(existsSync(join(clone, "app/written"))).toBe(false);
  expect([await daemon.get("/api/stacks"), await daemon.get("/api/runs")]).toEqual(before);
  expect(readdirSync(join(data, "review/workers"))).toEqual([]);
  expect(existsSync(join(clone, "app/main.tf"))).toBe(true);
});

test("nor do Terragrunt's commands, links that leave the checkout, or what an earlier plan has left", async () => {
  const { comment } = await propose("unit", {
    linked: { symlink: join(data, "token") },
    "unit/probe.sh": script({ ...reachingOut(), link: "cat ../linked", earlier: "test -e /tmp/left" }),
    "unit/terragrunt.hcl": 'inputs = {\n  found = jsondecode(run_cmd("--terragrunt-quiet", "sh", "probe.sh"))\n}\n',
    "unit/main.tf": `${BACKEND}variable "found" {\n  type = map(string)\n}
resource "terraform_data" "succeeded" {\n  for_each = { for name, result in var.found : name => name if result == "yes" }\n}\n`,
  });
  expect(succeededIn(comment), comment).toEqual(["done"]);
});

test("plans a deployment and a unit with no backend against their own states, and a private submodule at its new commit", async () => {
  const commit = library.commit({ "more.tf": 'resource "terraform_data" "second" {}\n' });
  library.git("push", "--quiet", "origin", "main");
  local.git("update-index", "--cacheinfo", `160000,${commit},library`);
  const { status, comment } = await propose("grow", {
    "site/envs/staging.tfvars": "size = 2\n",
    "cached/terragrunt.hcl": local.read("cached/terragrunt.hcl").replace("= 1", "= 3"),
  });
  expect(comment).toContain('input: "1" -> "3"');
  expect(comment).toContain("`site@staging`: 1 to update");
  expect(comment).toContain("input: 1 -> 2");
  expect(comment).toContain("`user`: 1 to create");
  expect(comment).not.toMatch(/site@production|isolated/);
  expect(status).toBe("success");
});

test("says what to set when a plan lacks credentials", async () => {
  const { status, comment } = await propose("secret", {
    "reader/main.tf": `${BACKEND}data "kubernetes_secret_v1" "it" {\n  metadata {\n name = "it"\n }\n}\n`,
  });
  expect(comment).toMatch(/--plan-kubeconfig FILE.*HOLDFAST_PLAN_ENV_NAME[\s\S]*forbidden/);
  expect(status).toBe("failure");
});

test("a conflict is named", async () => {
  const commit = forge.pushBranch("conflict", { "README.md": "one" });
  local.commit({ "README.md": "another" });
  local.git("push", "--quiet", "origin", "main");
  await daemon.reaches("app", "converged", local.git("rev-parse", "HEAD"));
  const pull = await forge.open("conflict", commit);
  expect((await verdictOn(forge, pull)).comment).toContain("it does not merge into main:\nREADME.md");
  await close(forge, pull);
});

test("where bubblewrap does not work nothing runs, until the operator turns isolation off", async () => {
  // A stand-in for a kernel that refuses user namespaces.
  const broken = temporaryDirectory();
  writeFileSync(
    join(broken, "bwrap"),
    "#!/bin/sh\necho 'bwrap: No permissions to create new namespace' >&2\nexit 1\n",
    {
      mode: 0o755,
    },
  );
  const restart = async (...args: string[]): Promise<void> => {
    await daemon.process.kill();
    daemon = await serve(gitea.admin.remote(forge.name), {
      data,
      args,
      env: { ...env, PATH: `${broken}:${lab.env.PATH}` },
    });
  };
  await restart();
  const pull = await forge.open("again", forge.pushBranch("again", probing("app", reachingOut())));
  const { status, comment } = await verdictOn(forge, pull);
  expect(comment).toMatch(/not planned[\s\S]*No permissions[\s\S]*--plan-namespace.*--plan-isolation none/);
  expect(status).toBe("failure");
  expect(await forge.api("GET", `/commits/${pull.commit}/statuses`)).toMatchObject([
    { description: expect.stringContaining("bubblewrap or --plan-namespace") },
  ]);
  expect(existsSync(join(clone, "app/written"))).toBe(false);

  // This also shows that each probe can succeed.
  await restart("--plan-isolation", "none");
  const pushed = { ...pull, commit: forge.pushBranch("again", probing("app", reachingOut())) };
  await expect.poll(() => forge.status(pushed), { interval: 500 }).toBe("success");
  expect(succeededIn((await forge.comments(pull)).join())).toEqual(["done", ...Object.keys(reachingOut())].sort());
});
