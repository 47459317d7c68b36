import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { parse } from "yaml";
import manifest from "../../package.json" with { type: "json" };
import type { FleetStatus } from "../../src/reconcile/status.ts";
import { runPods } from "../jobs/kubelet.ts";
import {
  createNamespace,
  createRepository,
  engineEnv,
  eventually,
  freePort,
  holdfast,
  kubectl,
  run,
} from "../support/index.ts";
import { CHART, helm, installChart } from "./install.ts";

const image = { repository: "holdfast" };

async function may(account: string, namespace: string, request: string): Promise<boolean> {
  const args = ["auth", "can-i", `--as=system:serviceaccount:${account}`, "-n", namespace, ...request.split(" ")];
  return (await run("kubectl", args, { env: engineEnv() })).stdout.trim() === "yes";
}

test("has the package's version, and the CRDs that `holdfast crds` prints", async () => {
  expect(parse(readFileSync(join(CHART, "Chart.yaml"), "utf8"))).toMatchObject({ appVersion: manifest.version });
  expect(
    readFileSync(join(CHART, "files/crds.yaml"), "utf8"),
    "run: holdfast crds > charts/holdfast/files/crds.yaml",
  ).toBe((await holdfast(["crds"])).stdout);
});

test("passes Helm's lint, and names a value that is missing or misspelt", async () => {
  expect(await helm(["lint", "--strict", CHART, "--set=image.repository=holdfast"])).toContain("0 chart(s) failed");
  await expect(helm(["template", CHART], {})).rejects.toThrow("set image.repository");
  await expect(helm(["template", CHART], { image, mode: "serve" })).rejects.toThrow("set serve.repo");
  const serve = { repo: "fleet.git", plans: { readNamespaces: ["home"] } };
  await expect(helm(["template", CHART, "--namespace=home"], { image, mode: "serve", serve })).rejects.toThrow(
    "must not name the release's namespace",
  );
  await expect(helm(["template", CHART], { image, runner: { namespace: "a" } })).rejects.toThrow(
    "'namespace' not allowed",
  );
});

test("gives a controller of one namespace no rights in another, and its runners none over Jobs or resources", async () => {
  const [home, watched] = [await createNamespace(), await createNamespace()];
  await installChart(home, { controller: { namespace: watched, replicas: 0 } });
  const [controller, runner] = [`${home}:holdfast`, `${watched}:tf-runner`];
  const answers = await Promise.all([
    may(controller, watched, "create jobs"),
    may(controller, home, "update leases"),
    may(runner, watched, "update secrets"),
    may(controller, home, "get secrets"),
    may(controller, watched, "create pods"),
    may(controller, "default", "list services"),
    may(runner, home, "get secrets"),
    may(runner, watched, "create jobs"),
    may(runner, watched, "patch terraforms.infra.contrib.fluxcd.io"),
  ]);
  expect(answers).toEqual([true, true, true, false, false, false, false, false, false]);
});

test.each(["local", "job"])(
  "the daemon converges a fleet in a restricted namespace, with the %s runner",
  async (runner) => {
    const namespace = await createNamespace("serve");
    await kubectl(["label", "namespace", namespace, "pod-security.kubernetes.io/enforce=restricted"]);
    const token = "a-token-for-the-chart-test";
    await kubectl(["-n", namespace, "create", "secret", "generic", "access", `--from-literal=HOLDFAST_TOKEN=${token}`]);
    const repo = createRepository({
      "holdfast.yaml": `ledger: { kubernetes: { namespace: ${namespace} } }`,
      "app/main.tf": `terraform {\n backend "kubernetes" {\n namespace = "${namespace}"\n secret_suffix = "app"\n }\n}\nresource "terraform_data" "a" {}`,
    });
    const listen = { host: "127.0.0.1", port: await freePort() };
    await installChart(namespace, {
      mode: "serve",
      listen,
      serve: { repo: repo.dir, branch: "main", secret: "access", runner },
    });
    const kubelet = await runPods([namespace]);
    await eventually(async () => {
      const response = await fetch(`http://127.0.0.1:${listen.port}/api/stacks`, {
        headers: { authorization: `Bearer ${token}` },
      });
      expect(((await response.json()) as FleetStatus).stacks).toMatchObject([{ path: "app", state: "converged" }]);
    });
    expect(kubelet.pods).toHaveLength(runner === "job" ? 2 : 1);
    await helm(["uninstall", "holdfast", "--namespace", namespace]);
    expect(await kubectl(["-n", namespace, "get", "pvc,deployments", "-oname"])).toBe(
      "persistentvolumeclaim/holdfast\n",
    );
  },
);
