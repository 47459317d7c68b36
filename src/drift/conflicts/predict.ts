import { UserError } from "../../base/errors.ts";
import type { Secrets } from "../../base/secrets.ts";
import { shellCommand } from "../../base/words.ts";
import { actionOf, type Plan, type ResourceChange } from "../../engine/formats/plan.ts";
import { describeObject } from "../../kube/objects.ts";
import type { Finding } from "../../ledger/drift-records.ts";
import type { Objection } from "../../ledger/records.ts";
import type { PlanSite } from "../../provider/clusters.ts";
import { isServerSide } from "../../provider/kubectl-manifest.ts";
import { valueAt } from "../../provider/values.ts";

const APPLIED_ON_THE_SERVER = /^kubernetes_(manifest|labels|annotations|env|(config_map|secret)_v1_data)$/;

export function appliesOnTheServer({ type, mode, change }: ResourceChange): boolean {
  if (type === "kubectl_manifest") return isServerSide(change.after);
  return mode === "managed" && APPLIED_ON_THE_SERVER.test(type);
}

/**
 * Dry-runs the server-side applies that a plan implies, and objects to each field that another manager owns and would
 * conflict on. A resource that cannot be checked is logged and does not hold the plan: the apply will show any
 * conflict.
 */
export async function predictConflicts(
  stack: string,
  plan: Plan,
  site: PlanSite & { secrets: Secrets; manualManagers: readonly string[]; log?: (line: string) => void },
): Promise<Objection[]> {
  const writes = (plan.resource_changes ?? []).filter((one) => appliesOnTheServer(one) && mayMeetAnObject(one));
  if (writes.length === 0) return [];

  const [{ Clusters }, { redactFinding }, { identityOf }, { conflictsOf }, { personMatcher }] = await Promise.all([
    import("../../provider/clusters.ts"),
    import("../finding.ts"),
    import("../../provider/identity.ts"),
    import("./server-side-apply.ts"),
    import("../diagnose/causes.ts"),
  ]);
  const options = { latent: false, isPerson: personMatcher(site.manualManagers), signal: site.signal };
  const clusters = new Clusters(plan, site);
  const findings: Finding[] = [];
  for (const resource of writes) {
    const identity = identityOf(resource.type, resource.change.after);
    if (identity === undefined || identity.force) continue;
    try {
      const { client } = await clusters.of(resource);
      const conflicts = await conflictsOf(client, resource, identity, options);
      findings.push(...conflicts.map(({ raw }) => redactFinding(raw, site.secrets, new Date().toISOString())));
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      site.log?.(`${resource.address} was not checked for conflicts: ${error.message}`);
    }
  }
  return findings.map((finding) => objectionTo(stack, finding));
}

/** A `kubernetes_manifest` is never created over an object. A `kubectl_manifest` is, unless it has just deleted that. */
function mayMeetAnObject(resource: ResourceChange): boolean {
  const { type, change } = resource;
  const action = actionOf(resource);
  if (action === "update") return true;
  if (type === "kubernetes_manifest") return false;
  const deletesFirst = type === "kubectl_manifest" && valueAt(change.before, ["apply_only"]) !== true;
  return action === "create" || (action === "replace" && !deletesFirst);
}

function objectionTo(stack: string, finding: Finding): Objection {
  const { address, type, field, object, actor, byHand } = finding;
  const owned = `${address} would conflict: ${actor} owns ${field}${object ? ` of ${describeObject(object)}` : ""}`;
  const reason = byHand ? `${owned}. An approval undoes that edit` : owned;
  const keep = shellCommand("holdfast", "fix", "--keep", stack);
  // No rule settles a conflict of a `kubectl_manifest`.
  const commands = type === "kubectl_manifest" ? [keep] : [keep, "holdfast fix --from-drift"];
  return { guard: "conflict", reason, commands, finding };
}
