import { UserError } from "../../base/errors.ts";
import type { Secrets } from "../../base/secrets.ts";
import { actionOf, type Plan, type ResourceChange } from "../../engine/formats/plan.ts";
import type { KubeClient } from "../../kube/client.ts";
import type { Finding } from "../../ledger/drift-records.ts";
import { Clusters, type PlanSite } from "../../provider/clusters.ts";
import { type History, readHistory } from "../../provider/helm-history.ts";
import { releaseNameOf } from "../../provider/helm-release.ts";
import { type RawFinding, redactFinding } from "../finding.ts";
import { notAmong, unreadHandEdits } from "../live/unread-fields.ts";
import type { ClusterStamp } from "../witness/witness.ts";
import { Causes } from "./causes.ts";
import { checkRelease, editedChart } from "./helm-drift.ts";
import { kubectlFindings } from "./kubectl-drift.ts";
import { type DiagnosisContext, rawFindingsFor, wholeResourceFinding } from "./resource-drift.ts";

export interface DiagnosisOptions {
  manualManagers?: readonly string[] | undefined;
  /** Turns a path that is relative to the engine's directory into one that a person can open. */
  locate?: ((file: string) => string) | undefined;
  signal?: AbortSignal | undefined;
  /** Reads a Helm release's history with what the ledger knows of it. */
  historyOf?(resource: ResourceChange, client: KubeClient): Promise<History | undefined>;
}

export interface Diagnosis {
  rawFindings: RawFinding[];
  /** What could not be found out, and why. */
  notes: string[];
  /** Stamps of the objects of Helm releases, taken when they were compared. */
  stamps: ClusterStamp[];
}

/** The findings in a plan of code that has already been applied. `secrets` must know the plan's sensitive values. */
export async function findingsOf(
  plan: Plan,
  site: PlanSite & DiagnosisOptions & { secrets: Secrets },
): Promise<Finding[]> {
  const clusters = new Clusters(plan, site);
  const now = new Date().toISOString();
  return (await diagnose(plan, clusters, site)).rawFindings.map((raw) => redactFinding(raw, site.secrets, now));
}

/**
 * Makes only reads and dry runs. If a cluster cannot be queried, differences are reported without a cause, with a note.
 */
export async function diagnose(plan: Plan, clusters: Clusters, options: DiagnosisOptions): Promise<Diagnosis> {
  const { manualManagers = [], locate = (file) => file, signal } = options;
  const causes = new Causes(manualManagers);
  const context: DiagnosisContext = { plan, clusters, causes, locate, signal };
  const resources = (plan.resource_changes ?? []).filter(({ mode }) => mode === "managed");
  const rawFindings: RawFinding[] = [];
  const unaccounted: RawFinding[] = [];
  const stamps: ClusterStamp[] = [];
  for (const resource of resources) {
    const own = await (resource.type === "kubectl_manifest" ? kubectlFindings : rawFindingsFor)(resource, context);
    rawFindings.push(...own, ...notAmong(own, await unreadHandEdits(resource, context).catch(causes.note)));
    const action = actionOf(resource);
    if (action !== undefined && own.every(({ latent }) => latent)) {
      (action === "delete" || resource.action_reason?.includes("tainted") ? rawFindings : unaccounted).push(
        wholeResourceFinding(resource),
      );
    }
    const release = releaseNameOf(resource.type, resource.change.before);
    if (release === undefined) continue;
    try {
      const cluster = await clusters.of(resource);
      const history = await (options.historyOf?.(resource, cluster.client) ??
        readHistory(cluster.client, resource, plan, signal));
      if (!history)
        throw new UserError(`Helm release ${release.namespace}/${release.name} is not stored in the cluster`);
      const check = await checkRelease(resource.address, history, { client: cluster.client, causes, signal });
      rawFindings.push(...check.rawFindings, ...editedChart(resource, history, clusters.root.directory));
      stamps.push(...check.stamps.map((stamp) => ({ cluster, stamp })));
    } catch (error) {
      causes.note(error);
    }
  }
  // Report changes that no attribute accounts for only if nothing else explains the plan: otherwise they are its side
  // effects.
  if (rawFindings.every(({ latent, release, unread }) => latent || release || unread)) rawFindings.push(...unaccounted);
  return { rawFindings, notes: [...causes.notes], stamps };
}
