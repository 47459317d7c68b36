import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { kubeconfigText } from "../../lab/cluster.ts";
import { which } from "../../src/engine/binary.ts";
import { readOnlyKubeconfig } from "../ledger/service-account.ts";
import { BACKEND } from "../server/served.ts";
import { createNamespace, createRepository, engineEnv, lab, temporaryDirectory } from "../support/index.ts";

const namespace = await createNamespace();
const fleet = createRepository({
  "app/main.tf": BACKEND,
  "holdfast.yaml": `ledger: { kubernetes: { namespace: ${namespace} } }\njobs: { image: holdfast }`,
});

async function isolation(args: string[], env: NodeJS.ProcessEnv = {}): Promise<string> {
  type Checks = { checks: { name: string; status: string; detail: string }[] };
  const { json, code } = await fleet.holdfast<Checks>(["doctor", "--json", ...args], { env });
  const check = json.checks.find(({ name }) => name === "isolation");
  expect(code).toBe(0);
  return `${check?.status}: ${check?.detail}`;
}

test("says how to set up isolation where bubblewrap or slirp4netns is missing", async () => {
  const PATH = temporaryDirectory();
  for (const name of ["git", "tofu"]) symlinkSync(which(name, engineEnv(), "/") ?? "", join(PATH, name));
  expect(await isolation([], { PATH })).toMatch(/^warning: .*not on PATH\n.*install bubblewrap.*--plan-namespace/);
  symlinkSync(which("bwrap", engineEnv(), "/") ?? "", join(PATH, "bwrap"));
  expect(await isolation([], { PATH })).toMatch(/^warning: .*slirp4netns is not on PATH/);
  expect(await isolation(["--plan-isolation=none"], { PATH })).toMatch(/^warning: .*can act as an approver/);
  expect(await isolation(["--plan-namespace=plans"], { PATH })).toMatch(/^ok: .*in Jobs, as plans\/holdfast-plan/);
  expect(await isolation([`--plan-namespace=${namespace}`], { PATH })).toMatch(/^warning: .*or the ledger's/);
});

test("takes a kubeconfig that only reads, and none with a context that may write the ledger", async () => {
  const reader = await readOnlyKubeconfig(namespace);
  expect(await isolation([`--plan-kubeconfig=${reader}`])).toBe("ok: pull requests are planned under bubblewrap");

  const refused = new RegExp(`^warning: .*may create configmaps in ${namespace}`);
  const HOME = temporaryDirectory();
  const kube = join(HOME, ".kube");
  mkdirSync(kube);
  writeFileSync(join(kube, "config"), kubeconfigText(lab.cluster).replace('"current-context":"lab",', ""));
  expect(await isolation([`--plan-kubeconfig=${join(kube, "config")}`])).toMatch(refused);
  expect(await isolation([`--plan-files=${kube}`], { HOME })).toMatch(refused);
  expect(await isolation([`--plan-files=${HOME}`], { HOME })).toMatch(/^warning: .*would be able to read/);
});
