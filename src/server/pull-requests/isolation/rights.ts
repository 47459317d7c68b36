/** Catches Kubernetes credentials that would let a plan write the ledger, or take the daemon's secrets. */
import { UserError } from "../../../base/errors.ts";
import { type Access, describeAccess, isAllowed } from "../../../kube/access-review.ts";
import { KubeClient } from "../../../kube/client.ts";
import type { Connection } from "../../../kube/connection.ts";
import { connectionsIn, findConnection, inClusterConnection } from "../../../kube/kubeconfig.ts";
import type { Host } from "./isolation.ts";

type Right = Omit<Access, "namespace">;

const changing = (resource: string, group = ""): Right[] =>
  ["create", "update", "patch", "delete"].map((verb) => ({ verb, group, resource }));

/** The ledger's objects, and the ways to act as an account that may write them. */
const WRITES: Right[] = [
  ...changing("configmaps"),
  ...changing("secrets"),
  ...changing("leases", "coordination.k8s.io"),
  { verb: "create", resource: "pods" },
  { verb: "create", resource: "pods", subresource: "exec" },
  { verb: "create", resource: "serviceaccounts", subresource: "token" },
  { verb: "create", group: "batch", resource: "jobs" },
  { verb: "patch", group: "apps", resource: "deployments" },
];
const SECRET_READS: Right[] = ["get", "list", "watch"].map((verb) => ({ verb, resource: "secrets" }));

/** State may lie beside the ledger, so reading Secrets is refused only where the daemon or its Jobs have their own. */
export function forbiddenAccess({ env, settings, runsJobs }: Host): Access[] {
  const own = env.POD_NAMESPACE || inClusterConnection(env)?.namespace;
  const within = (namespace: string | undefined, rights: Right[]): Access[] =>
    namespace ? rights.map((right) => ({ ...right, namespace })) : [];
  const ledger = settings.ledger.kubernetes?.namespace;
  const all = [...WRITES, ...SECRET_READS];
  return [...within(own, all), ...within(ledger === own ? undefined : ledger, runsJobs ? all : WRITES)];
}

/** `who` names the client's credentials. */
export async function refuseAccess(client: KubeClient, forbidden: Access[], who: string): Promise<void> {
  const answers = await Promise.all(forbidden.map((access) => isAllowed(client, access)));
  const granted = forbidden.find((_, index) => answers[index]);
  if (!granted) return;
  throw new UserError(`${who} may ${describeAccess(granted)}, so a pull request could act as an approver`, {
    hint: "Give plans an account that writes nothing there, and reads no Secret in the daemon's own namespace.",
  });
}

/** A plan can choose any context, so each one for the daemon's cluster is checked. */
export async function refuseKubeconfig(file: string, host: Host): Promise<void> {
  const forbidden = forbiddenAccess(host);
  if (forbidden.length === 0) return;
  const own = findConnection(host.env, { context: host.settings.ledger.kubernetes?.context });
  const isOwnCluster = ({ server, ca }: Connection): boolean =>
    server === own.server || (ca !== undefined && ca.trim() === own.ca?.trim());
  for (const connection of connectionsIn(file).filter(isOwnCluster)) {
    const client = new KubeClient(connection, host.env);
    await refuseAccess(client, forbidden, `the plans' kubeconfig ${file}`).finally(() => client.close());
  }
}
