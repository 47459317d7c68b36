import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { parse } from "yaml";
import manifest from "../../package.json" with { type: "json" };
import { createNamespace, engineEnv, holdfast, run } from "../support/index.ts";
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
