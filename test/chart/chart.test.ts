import { readFileSync } from "node:fs";
import { BlockList } from "node:net";
import { join } from "node:path";
import { expect, test } from "vitest";
import { parse, parseAllDocuments } from "yaml";
import manifest from "../../package.json" with { type: "json" };
import { Tenant } from "../controller/tenant.ts";
import { createNamespace, engineEnv, holdfast, kubectl, run } from "../support/index.ts";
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

test("has the cluster refuse to delete a namespace before an object that asks for a destroy", async () => {
  const tenant = await Tenant.create();
  const { namespace } = tenant;
  await installChart(await createNamespace(), { controller: { namespace, replicas: 0 } });
  const deleting = (): Promise<string> => kubectl(["delete", "namespace", namespace, "--dry-run=server"]).catch(String);
  await tenant.terraform("keeps");
  await tenant.terraform("destroys", { destroyResourcesOnDeletion: true });
  await expect.poll(deleting, { interval: 500 }).toContain(`kubectl delete terraform -n ${namespace} destroys`);
  await tenant.delete("terraforms", "destroys");
  await expect.poll(deleting, { interval: 500 }).toContain("deleted (server dry run)");
});

test("keeps plans from metadata services, and the repository's address out of the daemon's arguments", async () => {
  const text = await helm(["template", CHART], { image, mode: "serve", serve: { repo: "https://a:$(B)@c/d.git" } });
  const objects = parseAllDocuments(text).map((document) => document.toJS());
  const specOf = (kind: string) => objects.find((object) => object?.kind === kind).spec;
  const { args, env } = specOf("Deployment").template.spec.containers[0];
  expect(args.join()).not.toContain("$(B)");
  expect(env.at(-1)).toEqual({ name: "HOLDFAST_REPO", value: "https://a:$(B)@c/d.git" });

  // The lab has no network plugin, so this reads the rules. Nothing is dialled.
  const [anyPort, ...others] = specOf("NetworkPolicy").egress;
  const familyOf = (address: string) => (address.includes(":") ? "ipv6" : "ipv4");
  const denied = new BlockList();
  for (const range of anyPort.to.flatMap(({ ipBlock }: { ipBlock?: { except: string[] } }) => ipBlock?.except ?? [])) {
    const [network, prefix] = range.split("/");
    denied.addSubnet(network, Number(prefix), familyOf(network));
  }
  const isDenied = (address: string): boolean => denied.check(address, familyOf(address));
  const metadata = ["169.254.169.254", "169.254.170.23", "100.100.100.200", "fd00:ec2::254", "fe80::1"];
  expect([...metadata, "10.96.0.1", "100.64.0.1", "192.0.2.1", "fd00::1"].filter(isDenied)).toEqual(metadata);
  expect(others).toMatchObject([{ ports: [{ port: 53 }, { port: 53 }] }]);

  expect(text).not.toContain("CiliumNetworkPolicy");
  const cilium = ["template", CHART, "--api-versions=cilium.io/v2/CiliumNetworkPolicy"];
  const policy = parseAllDocuments(await helm(cilium, { image, mode: "serve", serve: { repo: "fleet.git" } }))
    .map((document) => document.toJS())
    .find((object) => object?.kind === "CiliumNetworkPolicy");
  expect(policy.spec).toMatchObject({
    endpointSelector: specOf("NetworkPolicy").podSelector,
    egress: [{ toEntities: ["kube-apiserver"] }],
  });
});
