/**
 * The objects of one namespace share an inventory, so that the `ownership` guard can compare them. It goes no further:
 * a runner has no rights in another namespace, and one tenant must not be able to read or hold another's plans.
 */
import { lineageOf } from "../../guard/state-identity.ts";
import type { KubeClient } from "../../kube/client.ts";
import { Inventory } from "../../ledger/inventory.ts";
import { KubernetesStore } from "../../ledger/kubernetes-store.ts";
import type { Run } from "../../run/context.ts";
import type { Evidence } from "../../run/guards/verdict.ts";

export function namespaceInventory(client: KubeClient, namespace: string): Inventory {
  return new Inventory(new KubernetesStore(client, { namespace, name: "terraform-objects" }));
}

/** Leaves out the owners that are not among `neighbours`, and those that use this very state, as after a rename. */
export async function withRivalsOnly(run: Run, evidence: Evidence, neighbours: string[] = []): Promise<Evidence> {
  const { owners } = evidence.neighbours;
  if (owners.size === 0) return evidence;
  const lineage = evidence.state && lineageOf(evidence.state);
  const sharing = lineage === undefined ? [] : await run.ledger.inventory.stacksWithState(lineage);
  // Its own entries stay, since their order tells who was first.
  const kept = new Set([run.request.stack.path, ...neighbours.filter((name) => !sharing.includes(name))]);
  const rivals = new Map([...owners].map(([key, listed]) => [key, listed.filter(({ stack }) => kept.has(stack))]));
  return { ...evidence, neighbours: { ...evidence.neighbours, owners: rivals } };
}
