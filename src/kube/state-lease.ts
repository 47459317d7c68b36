/** The Lease with which the engines' `kubernetes` backend locks a state. */
import type { KubeClient } from "./client.ts";
import { LEASE } from "./kinds.ts";
import type { HasMetadata, ObjectRef } from "./objects.ts";

const LOCK_INFO = "app.terraform.io/lock-info";

type Lease = HasMetadata & { spec?: { holderIdentity?: string } };

interface Backend {
  namespace: string;
  suffix: string;
}

/**
 * Releases one lock, and says whether that lock was held. Where there is no state yet, the engine cannot: `init` and
 * `force-unlock` both begin by creating the state, and meet the lock. This is the backend's own write, so it needs no
 * further right, and it fails if the Lease has changed since it was read.
 */
export async function releaseLease(
  client: KubeClient,
  backend: Backend,
  { workspace, id }: { workspace: string; id: string },
): Promise<boolean> {
  const ref = leaseOf(backend, workspace);
  const lease = await client.get<Lease>(ref);
  if (lease?.spec?.holderIdentity !== id) return false;
  const annotations = { ...lease.metadata.annotations, [LOCK_INFO]: undefined };
  await client.replace(ref, {
    metadata: { ...lease.metadata, annotations },
    spec: { ...lease.spec, holderIdentity: undefined },
  });
  return true;
}

/** The engine names a lock only from the Lease's annotation, which one that was taken by hand may lack. */
export async function leaseHolder(
  client: KubeClient,
  backend: Backend,
  workspace: string,
): Promise<string | undefined> {
  return (await client.get<Lease>(leaseOf(backend, workspace)))?.spec?.holderIdentity;
}

function leaseOf({ namespace, suffix }: Backend, workspace: string): ObjectRef {
  return { ...LEASE, namespace, name: `lock-tfstate-${workspace}-${suffix}` };
}
