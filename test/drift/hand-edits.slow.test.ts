/** A hand edit of a `kubernetes_manifest` makes the editor the field's owner, and the provider's apply then fails. */
import { beforeAll, expect, test } from "vitest";
import type { FleetStatus, StackStatus } from "../../src/reconcile/status.ts";
import { api, createNamespace, createRepository, kubectl, type TestRepository } from "../support/index.ts";
import { BACKEND, converge, drift, edit, manifestMap, pathOf } from "./fixtures.ts";

let namespace: string;
let repository: TestRepository;

const menu = (): string => pathOf(namespace, "configmaps", "menu");
const web = (): string => pathOf(namespace, "deployments", "web");
const ownersOf = async (path: string): Promise<string[]> =>
  ((await api(path)) as { metadata: { managedFields: { manager: string }[] } }).metadata.managedFields
    .map(({ manager }) => manager)
    .filter((manager) => manager !== "kube-controller-manager")
    .sort();

function source(soup = "tomato"): string {
  return `${BACKEND}${manifestMap("menu", namespace, soup)}resource "kubernetes_manifest" "web" {
  manifest = {
    apiVersion = "apps/v1"
    kind       = "Deployment"
    metadata   = { name = "web", namespace = "${namespace}" }
    spec = {
      replicas = 1
      selector = { matchLabels = { app = "web" } }
      template = {
        metadata = { labels = { app = "web" } }
        spec     = { containers = [{ name = "app", image = "nginx:1" }] }
      }
    }
  }
}
`;
}

async function sync(...args: string[]): Promise<StackStatus> {
  return (await repository.holdfast<FleetStatus>(["sync", "--json", ...args])).json.stacks[0] as StackStatus;
}

beforeAll(async () => {
  namespace = await createNamespace("by-hand");
  repository = createRepository({ "app/main.tf": source() });
  await converge(repository);
});

test("an approval takes back the edited fields and no other, and a later commit can write them", async () => {
  await kubectl(["-n", namespace, "scale", "deployment/web", "--replicas=3"]);
  await kubectl(["-n", namespace, "set", "image", "deployment/web", "app=nginx:2"]);
  await edit("kubectl-edit", menu(), { data: { bread: "white" }, metadata: { annotations: { note: "mine" } } });
  repository.commit({ "app/main.tf": source("pea") });
  const held = await sync();
  expect(held.reasons).toEqual(Array(3).fill(expect.stringMatching(/would conflict.*An approval undoes that edit/)));

  await repository.holdfast(["approve", held.approval ?? ""]);
  expect(await sync()).toMatchObject({ state: "converged" });
  expect(await api(web())).toMatchObject({
    spec: { replicas: 1, template: { spec: { containers: [{ image: "nginx:1" }] } } },
  });
  expect(await api(menu())).toMatchObject({
    data: { soup: "pea", bread: "rye" },
    metadata: { annotations: { note: "mine" } },
  });
  expect([await ownersOf(web()), await ownersOf(menu())]).toEqual([["Terraform"], ["Terraform", "kubectl-edit"]]);
});

test("heal puts back a field and a label, which the provider then owns alone", async () => {
  repository.commit({ "holdfast.yaml": "stacks: [{ match: app, heal: true }]\n" });
  await edit("k9s", menu(), { data: { soup: "leek" }, metadata: { labels: { team: "nobody" } } });
  expect(await sync()).toMatchObject({ state: "converged", reasons: ["healed 2 findings"] });
  expect(await api(menu())).toMatchObject({ data: { soup: "pea" }, metadata: { labels: { team: "web" } } });
  expect(await ownersOf(menu())).toEqual(["Terraform", "kubectl-edit"]);
});

test("sync --force takes nothing beside a controller's field, and drift still lists both", async () => {
  repository.commit({ "holdfast.yaml": null });
  await edit("chef", menu(), { data: { soup: "miso" } });
  await edit("k9s", menu(), { data: { bread: "none" } });
  await drift(repository);
  expect(await sync("--force")).toMatchObject({ state: "held", reasons: [expect.stringContaining("chef owns")] });
  expect(
    (await drift(repository))
      .stack("app")
      .findings.map(({ actor }) => actor)
      .sort(),
  ).toEqual(["chef", "k9s"]);
  expect(await ownersOf(menu())).toEqual(["Terraform", "chef", "k9s", "kubectl-edit"]);

  await edit("chef", menu(), { data: { soup: "pea" } });
  expect(await sync("--force")).toMatchObject({ state: "converged" });
  expect((await api(menu())).data).toEqual({ soup: "pea", bread: "rye" });
  expect(repository.git("status", "--porcelain", "-uno")).toBe("");
});
