/**
 * Leaves a paper fleet as if all of it had been synced, which for real would take hours. One stack is applied by an
 * engine. Every other gets a copy of its objects, of its state's Secret, and of its entries in the ledger.
 */
import assert from "node:assert/strict";
import { type Cluster, type KubeObject, request } from "../lab/cluster.ts";
import type { Files } from "../lab/repository.ts";
import { digest } from "../src/base/digest.ts";
import { openCheckout } from "../src/checkout/in-place.ts";
import { stampOf } from "../src/drift/witness/object-stamp.ts";
import { witnessBasis } from "../src/drift/witness/witness.ts";
import type { Stack } from "../src/fleet/stack.ts";
import type { ObjectMeta, ObjectRef } from "../src/kube/objects.ts";
import type { Ledger } from "../src/ledger/ledger.ts";
import { versionOf } from "../src/outside/version.ts";
import { consumedBy } from "../src/run/changes.ts";
import { inputHashes } from "../src/run/input-versions.ts";

/** The real stack's path, and the name of its namespace and of its state. */
export const ORIGINAL = "original";
const AT_ONCE = 16;

const metadataBlock = (name: string): string =>
  `  metadata {\n    name      = "${name}"\n    namespace = kubernetes_namespace_v1.app.id\n  }`;

export const ORIGINAL_FILES: Files = {
  [`${ORIGINAL}/main.tf`]: `terraform {
  backend "kubernetes" {
    secret_suffix = "${ORIGINAL}"
  }
}

resource "kubernetes_namespace_v1" "app" {
  metadata {
    name = "${ORIGINAL}"
  }
}

resource "kubernetes_config_map_v1" "app" {
  count = 2
${metadataBlock("app-${count.index}")}
  data = { release = "1" }
}

resource "kubernetes_secret_v1" "app" {
${metadataBlock("app")}
}

resource "kubernetes_deployment_v1" "app" {
  wait_for_rollout = false
${metadataBlock("app")}
  spec {
    replicas = 0
    selector {
      match_labels = { app = "app" }
    }
    template {
      metadata {
        labels = { app = "app" }
      }
      spec {
        container {
          name  = "app"
          image = "nginx:1.27"
        }
      }
    }
  }
  lifecycle {
    ignore_changes = [spec[0].template[0].spec[0].dns_config]
  }
}
`,
};

/** Gives every stack in the checkout at `directory` what the original has there. */
export async function copyOriginal(directory: string, env: NodeJS.ProcessEnv, cluster: Cluster): Promise<void> {
  const { fleet, ledger } = await openCheckout(directory, env);
  try {
    const original = await readOriginal(ledger, cluster);
    const left = fleet.stacks.filter(({ path }) => path !== ORIGINAL);
    const work = async (): Promise<void> => {
      for (let stack = left.pop(); stack; stack = left.pop()) {
        const basis = witnessBasis(stack.fingerprint, consumedBy(stack, new Map()), fleet.settings.drift);
        await copyTo(stack, basis, original, ledger, cluster);
      }
    };
    await Promise.all(Array.from({ length: AT_ONCE }, work));
  } finally {
    await ledger.close();
  }
}

type Original = Awaited<ReturnType<typeof readOriginal>>;

async function readOriginal(ledger: Ledger, cluster: Cluster) {
  const [record, inventory, baseline] = await Promise.all([
    ledger.stack(ORIGINAL),
    ledger.inventory.of(ORIGINAL),
    ledger.baseline(ORIGINAL),
  ]);
  const state = { apiVersion: "v1", kind: "Secret", namespace: "default", name: `tfstate-default-${ORIGINAL}` };
  const refs = [...inventory.items.flatMap(({ object }) => object ?? []), state];
  // A namespace has to be there before what is in it.
  refs.sort((a, b) => Number(b.kind === "Namespace") - Number(a.kind === "Namespace"));
  const objects = await Promise.all(refs.map((ref) => request(cluster, `${collectionOf(ref)}/${ref.name}`)));
  return { record, inventory, baseline, objects };
}

async function copyTo(stack: Stack, basis: string, original: Original, ledger: Ledger, cluster: Cluster) {
  const { path, kind, fingerprint, remoteModules, state } = stack;
  const name = `copy-${digest(path).slice(0, 12)}`;
  const { record, inventory, baseline, objects }: Original = JSON.parse(
    JSON.stringify(original).replaceAll(ORIGINAL, name),
  );
  const made: KubeObject[] = [];
  for (const object of objects) made.push(await create(cluster, object));
  const metadataOf = (ref: Pick<ObjectRef, "kind" | "name">): ObjectMeta =>
    made.find((one) => one.kind === ref.kind && one.metadata.name === ref.name)?.metadata as ObjectMeta;

  const { applied, drift } = record;
  assert.ok(applied?.outside && drift?.witness, "the original has no outside inputs, or no witness");
  Object.assign(applied, { kind, fingerprint, remoteModules, state, inputs: inputHashes(stack), lineage: name });
  for (const input of applied.outside.inputs) {
    if (input.source.kind !== "kubernetes-state") continue;
    const { uid, resourceVersion } = metadataOf({ kind: "Secret", name: input.source.name });
    input.read = versionOf("", uid, resourceVersion);
  }
  drift.witness.basis = basis;
  for (const watched of drift.witness.clusters) {
    watched.objects = watched.objects.map((stamp) => stampOf(stamp, metadataOf(stamp), Date.now()));
  }
  const items = inventory.items.map((item) => ({ ...item, uid: item.object && metadataOf(item.object).uid }));
  await ledger.inventory.put(path, { lineage: name, items });
  await ledger.putBaseline(path, baseline);
  await ledger.updateStack(path, () => ({ ...record, path }));
}

async function create(cluster: Cluster, { metadata, status: _, ...rest }: KubeObject): Promise<KubeObject> {
  const { name, namespace, labels, annotations } = metadata;
  const body = { ...rest, metadata: { name, namespace, labels, annotations } };
  const made = await request(cluster, collectionOf({ ...rest, namespace }), { method: "POST", body });
  return made.kind === "Deployment" ? markRolledOut(cluster, namespace as string) : made;
}

/** Stands in for the Deployment controller, which would take minutes over so many. */
export function markRolledOut(cluster: Cluster, namespace: string): Promise<KubeObject> {
  const path = `/apis/apps/v1/namespaces/${namespace}/deployments/app/status`;
  return request(cluster, path, { method: "PATCH", body: { status: { observedGeneration: 1 } } });
}

function collectionOf({ apiVersion, kind, namespace }: Omit<ObjectRef, "name">): string {
  const group = apiVersion === "v1" ? "/api/v1" : `/apis/${apiVersion}`;
  return `${group}${namespace ? `/namespaces/${namespace}` : ""}/${kind.toLowerCase()}s`;
}
