/**
 * The `kubernetes` backend takes a lock to create a state that does not exist yet. If its engine dies just then,
 * `force-unlock` cannot help: it too begins by creating the state, and meets the lock. So the Lease is released directly.
 */
import { UserError } from "../base/errors.ts";
import { ClientPool } from "../drift/client-pool.ts";
import { providerConnection } from "../drift/provider-connection.ts";
import type { KubeClient } from "../kube/client.ts";
import { LEASE } from "../kube/kinds.ts";
import type { HasMetadata, ObjectRef } from "../kube/objects.ts";
import type { Session } from "./session.ts";

const LOCK_INFO = "app.terraform.io/lock-info";

interface Lease extends HasMetadata {
  spec?: { holderIdentity?: string };
}

/** Whether it released the lock. A lock's id is random, so a Lease that has it is the right one, in the right cluster. */
export async function releaseFirstLock(session: Session, id: string): Promise<boolean> {
  const { order, engine, invocation, transcript } = session;
  const { type, config } = await engine.backend();
  if (type !== "kubernetes") return false;
  const { env } = invocation;
  const namespace = String(config.namespace || env.KUBE_NAMESPACE || "default");
  // `init` creates the default workspace's state before another is selected.
  const workspaces = new Set([order.stack.settings.workspace ?? "default", env.TF_WORKSPACE || "default"]);
  const pool = new ClientPool();
  try {
    const connection = providerConnection(config, { helm: false, directory: invocation.places().working, env });
    for (const workspace of workspaces) {
      const ref = { ...LEASE, namespace, name: `lock-tfstate-${workspace}-${config.secret_suffix}` };
      if (await release(pool.clientFor(connection, env), ref, id)) return true;
    }
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    transcript.say(`the lock's Lease could not be released directly: ${error.message}`);
  } finally {
    pool.close();
  }
  return false;
}

/** As the engine does it. The write fails if the Lease has changed since it was read. */
async function release(client: KubeClient, ref: ObjectRef, id: string): Promise<boolean> {
  const lease = await client.get<Lease>(ref);
  if (lease?.spec?.holderIdentity !== id) return false;
  const annotations = { ...lease.metadata.annotations, [LOCK_INFO]: undefined };
  await client.replace(ref, {
    metadata: { ...lease.metadata, annotations },
    spec: { ...lease.spec, holderIdentity: undefined },
  });
  return true;
}
