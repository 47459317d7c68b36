/** The daemon and its plans' Jobs, run from the image as the chart installs them. */
import { beforeAll, expect, test } from "vitest";
import { startGitea } from "../../lab/gitea.ts";
import type { Kubelet } from "../../lab/kubelet.ts";
import { installChart } from "../chart/install.ts";
import { configMap } from "../drift/fixtures.ts";
import { BUILD_MS, runImage } from "../jobs/kubelet.ts";
import { type Hosted, host } from "../server/forged.ts";
import {
  afterFile,
  createNamespace,
  createRepository,
  eventually,
  freePort,
  kubectl,
  temporaryDirectory,
} from "../support/index.ts";
import { close, probing, succeededIn, verdictOn } from "./probing.ts";

const TOKEN = "a-token-planted-by-the-test";

let [home, apps, plans] = ["", "", ""];
let forge: Hosted;
let kubelet: Kubelet;

const secret = (namespace: string, name: string, values: Record<string, string>): Promise<string> => {
  const literals = Object.entries(values).map(([key, value]) => `--from-literal=${key}=${value}`);
  return kubectl(["-n", namespace, "create", "secret", "generic", name, ...literals]);
};
const bind = (namespace: string, role: string, account: string): Promise<string> =>
  kubectl(["-n", namespace, "create", "rolebinding", "test", `--clusterrole=${role}`, `--serviceaccount=${account}`]);

beforeAll(async () => {
  [home, apps] = [await createNamespace("serve"), await createNamespace("apps")];
  plans = `${home}-plans`;
  kubelet = await runImage([home, plans]);
  const gitea = await startGitea(temporaryDirectory());
  afterFile(gitea.stop);
  const backend = `terraform {\n backend "kubernetes" {\n namespace = "${apps}"\n secret_suffix = "app"\n }\n}\n`;
  const local = createRepository({
    "holdfast.yaml": `forge: { kind: gitea }\nledger: { kubernetes: { namespace: ${home} } }
jobs: { podTemplate: { spec: { envFrom: [{ secretRef: { name: access } }] } } }`,
    "app/backend.tf": backend,
    "app/main.tf": configMap("it", apps),
  });
  forge = await host(local, gitea.admin);
  await secret(home, "access", { HOLDFAST_TOKEN: TOKEN, HOLDFAST_FORGE_TOKEN: gitea.admin.token, CLOUD: TOKEN });
  await bind(apps, "edit", `${home}:holdfast`);
  const listen = { host: "127.0.0.1", port: await freePort() };
  await installChart(home, {
    mode: "serve",
    listen,
    extraArgs: ["--poll=1s"],
    serve: {
      repo: gitea.admin.remote(forge.name),
      secret: "access",
      plans: { readNamespaces: [apps], secret: "own" },
    },
  });
  await secret(plans, "own", { OWN: "given" });
  await eventually(async () => {
    const headers = { authorization: `Bearer ${TOKEN}` };
    const answer = await fetch(`http://127.0.0.1:${listen.port}/api/stacks`, { headers });
    expect(await answer.json()).toMatchObject({ stacks: [{ state: "converged" }] });
  });
}, BUILD_MS);

test("a pull request is planned against the real state, by an account that reaches nothing of the daemon's", async () => {
  const commit = forge.pushBranch("probe", {
    "app/main.tf": configMap("it", apps).replace("blue", "green"),
    ...probing("app", {
      variables: "env | grep -q 'planted-by-the-tes[t]'",
      processes: "grep -qa 'planted-by-the-tes[t]' /proc/*/environ",
      clone: "test -e /data/holdfast",
      writesImage: "touch /var/tmp/written",
      token: `kubectl -n ${home} get secret access`,
      readsLedger: `kubectl -n ${home} get configmaps`,
      writesLedger: `kubectl -n ${home} create configmap written`,
      startsJobs: `kubectl -n ${plans} auth can-i create jobs`,
      spoilsLaterPlans: `kubectl -n ${plans} annotate secret own written=yes`,
      writesState: `kubectl -n ${apps} create secret generic written`,
      ownVariable: 'test "$OWN" = given',
      ownNamespace: `kubectl -n ${apps} get configmap it`,
    }),
  });
  const pull = await forge.open("probe", commit);
  const { status, comment } = await verdictOn(forge, pull);
  expect(succeededIn(comment), comment).toEqual(["done", "ownNamespace", "ownVariable"]);
  expect(comment).toContain('"blue" -> "green"');
  expect(comment).toContain("1 with changes");
  expect(status).toBe("success");

  const pod = {
    serviceAccountName: "holdfast-plan",
    volumes: [{ emptyDir: {} }, { emptyDir: {} }, { projected: {} }],
    containers: [{ envFrom: [{ secretRef: { name: "own" } }] }],
  };
  const ran = kubelet.pods.filter(({ pod }) => pod.metadata.namespace === plans).map(({ pod }) => pod.spec);
  expect(ran).toMatchObject([pod, pod]);
  expect(await kubectl(["-n", plans, "get", "jobs,secrets", "-oname"])).toBe("secret/own\n");
  await close(forge, pull);
});

test("nothing runs under an account that may write the ledger", async () => {
  await bind(home, "edit", `${plans}:holdfast-plan`);
  const files = probing("app", { writesLedger: `kubectl -n ${home} create configmap written` });
  const { status, comment } = await verdictOn(forge, await forge.open("wide", forge.pushBranch("wide", files)));
  expect(comment).toContain(`the plans' service account may create configmaps in ${home}`);
  expect(status).toBe("failure");
  expect(await kubectl(["-n", home, "get", "configmaps", "-oname"])).not.toContain("written");
});
