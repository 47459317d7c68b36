import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { beforeAll, describe, expect, test } from "vitest";
import { parse } from "yaml";
import type { Kubelet } from "../../lab/kubelet.ts";
import { installChart } from "../chart/install.ts";
import { BUILD_MS, runImage, runPods } from "../jobs/kubelet.ts";
import { eventually, freePort, succeed } from "../support/index.ts";
import { slowApply } from "./slow-apply.ts";
import { conditionOf, GREETING, RESOURCE, Tenant } from "./tenant.ts";

const APPLIED = "TerraformAppliedSucceed";
const EXAMPLE = fileURLToPath(new URL("../../examples/authentik/", import.meta.url));
const example = (path: string): string => readFileSync(EXAMPLE + path, "utf8");

function podsOf({ pods }: Kubelet, name: string): Kubelet["pods"] {
  return pods.filter(({ pod }) => pod.metadata.labels?.["infra.contrib.fluxcd.io/terraform"] === name);
}

describe.concurrent("the chart's own Deployment, from the image", () => {
  let tenant: Tenant;
  let kubelet: Kubelet;

  beforeAll(async () => {
    tenant = await Tenant.create();
    kubelet = await runImage([tenant.namespace]);
    const listen = { host: "127.0.0.1", port: await freePort() };
    await installChart(tenant.namespace, {
      controller: { namespace: tenant.namespace },
      listen,
      extraArgs: ["--lease-duration=90s"],
    });
  }, BUILD_MS);

  test("applies the Authentik example's manifest with variables from two Secrets, and destroys it on deletion", async () => {
    const standIn = 'resource "terraform_data" "user" {\n  input = "${var.authentik_token} ${var.admin_password}"\n}\n';
    const workspace = { "main.tf": standIn, "variables.tf": example("terraform/variables.tf") };
    const files = Object.entries(workspace).map(([name, text]) => [`examples/authentik/terraform/${name}`, text]);
    const { url } = tenant.git.create("platform", Object.fromEntries(files));
    await tenant.add("secrets", "authentik-api", { stringData: { authentik_token: "the-token" } });
    await tenant.add("secrets", "authentik-test-users", {
      stringData: { admin_password: "first-password", member_password: "second-password" },
    });
    await tenant.gitRepository("platform", { ...parse(example("cluster/source.yaml")).spec, url });
    const manifest = parse(example("cluster/terraform.yaml"));
    await tenant.add("terraforms", "authentik", { ...manifest, metadata: { labels: manifest.metadata.labels } });

    await tenant.reaches("authentik", APPLIED);
    expect(JSON.stringify(await tenant.state("authentik"))).toContain("the-token first-password");
    const [runner] = podsOf(kubelet, "authentik");
    expect(runner?.pod.spec.serviceAccountName).toBe("tf-runner");
    expect(runner?.log()).toContain("terraform_data.user");
    await tenant.delete("terraforms", "authentik");
    await tenant.gone("authentik");
    expect((await tenant.state("authentik")).resources).toEqual([]);
    await succeed("tofu", ["fmt", "-check", `${EXAMPLE}terraform`]);
  });

  test("runs a large artifact under the pod template, and keeps the Job if asked to", async () => {
    const module = `${GREETING}resource "terraform_data" "b" {\n provisioner "local-exec" {\n command = "test $REGION = north"\n }\n}\n`;
    await tenant.source("large", { "main.tf": module, "large.bin": randomBytes(1_500_000) });
    const runnerPodTemplate = {
      metadata: { labels: { team: "blue" } },
      spec: { env: [{ name: "REGION", value: "north" }], nodeSelector: { pool: "ci" } },
    };
    await tenant.terraform("large", {
      runnerPodTemplate,
      alwaysCleanupRunnerPod: false,
      writeOutputsToSecret: { name: "large" },
    });
    await tenant.reaches("large", "TerraformOutputsWritten");
    expect(podsOf(kubelet, "large")[0]?.pod).toMatchObject({
      metadata: { labels: { team: "blue" } },
      spec: { nodeSelector: { pool: "ci" } },
    });
    expect(JSON.stringify(await tenant.get("jobs"))).toContain("holdfast-tf-large");
  });

  test("gives a runner the rights of its object's service account, and no more", async () => {
    await tenant.source("powerless", { "main.tf": RESOURCE });
    await tenant.terraform("powerless", { serviceAccountName: "absent" });
    expect(conditionOf(await tenant.reaches("powerless", "RunnerFailed"), "Ready")?.message).toContain(
      "absent does not exist",
    );
    await tenant.add("serviceaccounts", "nobody", {});
    await tenant.edit("powerless", { serviceAccountName: "nobody" });
    expect(conditionOf(await tenant.reaches("powerless", "RunnerFailed"), "Ready")?.message).toContain("forbidden");
    expect(await tenant.secret("tfstate-default-powerless")).toBeUndefined();
  });

  test("converges after a runner is killed in the middle of its apply", async () => {
    const slow = slowApply();
    await tenant.source("killed", { "main.tf": slow.module });
    await tenant.terraform("killed", { retryInterval: "1s", runnerPodTemplate: { spec: slow.mount } });
    await slow.begun();
    await podsOf(kubelet, "killed")[0]?.kill();
    slow.finish();
    await tenant.reaches("killed", APPLIED);
    expect((await tenant.state("killed")).resources).toHaveLength(1);
    expect((await tenant.get("leases", "lock-tfstate-default-killed"))?.spec).not.toHaveProperty("holderIdentity");
    expect((await tenant.event("killed", "RunnerFailed")).message).toContain("lost its pod");
  });
});

test("a new leader picks up the Job of one that was killed, and counts it against the cap", async () => {
  const tenant = await Tenant.create();
  const { env } = await installChart(tenant.namespace, { controller: { namespace: tenant.namespace, replicas: 0 } });
  const kubelet = await runPods([tenant.namespace]);
  const flags = ["--runner", "job", "--image", "holdfast", "--concurrency", "1"];
  const leader = tenant.startController([...flags, "--lease-duration", "6s"], env);
  const slow = slowApply();
  await tenant.source("slow", { "main.tf": slow.module });
  await tenant.terraform("slow");
  await slow.begun();
  await eventually(async () =>
    expect(conditionOf((await tenant.get<{ status: object }>("terraforms", "slow")) ?? {}, "Apply")?.status).toBe(
      "Unknown",
    ),
  );

  await leader.kill("SIGKILL");
  await tenant.source("another", { "main.tf": RESOURCE });
  await tenant.terraform("another");
  const successor = tenant.startController(flags, env);
  const [, address] = await eventually(() => /"address":"(.+?)"/.exec(successor.output.stderr) ?? false);
  await eventually(async () =>
    (await (await fetch(`${address}/metrics`)).text()).includes('queue{lane="run",state="waiting"} 1'),
  );
  expect(kubelet.pods).toHaveLength(1);

  slow.finish();
  for (const name of ["slow", "another"]) await tenant.reaches(name, APPLIED);
  expect([slow.count(), podsOf(kubelet, "slow").length]).toEqual([1, 1]);
  await eventually(async () => expect(await tenant.get("jobs")).toMatchObject({ items: [] }));
});
