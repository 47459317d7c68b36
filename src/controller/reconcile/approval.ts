import { shellCommand } from "../../base/words.ts";
import type { Checkpoint, PendingPlan } from "../api/checkpoint.ts";
import type { Spec } from "../api/spec.ts";
import { APPROVE, planIdOf, type Terraform } from "../api/terraform.ts";

/** A pending plan gains an id for each revision that leaves it unchanged. Only this many are kept. */
const MAX_IDS = 20;

/** Whether a plan that no guard objects to is applied without a person. */
export function appliesUnasked({ approvePlan, force, planOnly }: Spec): boolean {
  return approvePlan !== "disable" && (force || (approvePlan === "auto" && !planOnly));
}

/** The id of the plan content that a person has approved, if they have. */
export function approvedContent(object: Terraform, shown: PendingPlan | undefined): string | undefined {
  const { approvePlan, planOnly, force } = object.spec;
  const neverApplies = approvePlan === "disable" || (planOnly && !force);
  if (!shown || (neverApplies && !object.metadata.deletionTimestamp)) return undefined;
  const names = [shown.approval, ...shown.ids, ...shown.ids.map((id) => `${id}-${shown.approval}`)];
  const given = approvalsIn(object).some((approval) => names.includes(approval) && !shown.earlier.includes(approval));
  return given ? shown.approval : undefined;
}

/** The id that tofu-controller would give a plan. If an earlier plan had that id, the approval id is appended. */
export function pendingPlanId(revision: string, approval: string, { retired }: Checkpoint): string {
  const id = planIdOf(revision);
  return retired?.includes(id) ? `${id}-${approval}` : id;
}

/** The list of retired ids, with those of the pending plan added, for when that plan stops being pending. */
export function retiredIdsAfter({ shown, retired }: Checkpoint, except?: string): Checkpoint["retired"] {
  const ids = shown?.ids.filter((id) => id !== except && !id.endsWith(`-${shown.approval}`)) ?? [];
  return ids.length > 0 ? [...(retired ?? []), ...ids].slice(-MAX_IDS) : retired;
}

/** The checkpoint's entry for a plan that is now shown under `id`. */
export function pendingPlanFor(
  object: Terraform,
  before: PendingPlan | undefined,
  plan: { id: string; approval: string; objections: string[] },
): PendingPlan {
  const { id, approval, objections } = plan;
  const present = approvalsIn(object);
  if (before?.approval !== approval) return { approval, objections, ids: [id], earlier: present };
  const ids = [...before.ids.filter((other) => other !== id), id].slice(-MAX_IDS);
  return { approval, objections, ids, earlier: before.earlier.filter((earlier) => present.includes(earlier)) };
}

/** Ready's message while the plan waits. */
export function approvalHint(object: Terraform, { approval, ids, earlier, objections }: PendingPlan): string {
  const { spec } = object;
  const id = ids.at(-1) ?? "";
  const guards = objections.map((objection) => `\n${objection}`).join("");
  if (appliesUnasked(spec) || object.metadata.deletionTimestamp) {
    const first = earlier.includes(approval) ? `remove the annotation ${APPROVE}, which has been used, and then ` : "";
    const keep = object.metadata.deletionTimestamp ? `\nTo destroy nothing, run: ${spareCommand(object)}` : "";
    return `Plan held:${guards}${keep}\nTo apply it, ${first}run: ${annotateCommand(object, approval)}`;
  }
  if (spec.planOnly) return `Plan generated: This object is in the plan only mode.${guards}`;
  const unused = [id, `${id}-${approval}`].find((name) => !earlier.includes(name));
  const advice = unused ? `set approvePlan: "${unused}"` : `remove approvePlan, and then set it to "${id}"`;
  const stale = unused === id ? "" : " The present approvePlan was set before this plan was made.";
  const replaced = id.endsWith(`-${approval}`) ? " Another plan was shown at this revision before it." : "";
  return `Plan generated: ${advice} to approve this plan.${replaced}${stale}${guards}`;
}

export function annotateCommand({ metadata: { namespace, name } }: Terraform, approval: string): string {
  return shellCommand(
    "kubectl",
    "annotate",
    "--overwrite",
    "-n",
    namespace,
    "terraform",
    name,
    `${APPROVE}=${approval}`,
  );
}

function spareCommand({ metadata: { namespace, name } }: Terraform): string {
  const patch = JSON.stringify({ spec: { destroyResourcesOnDeletion: false } });
  return shellCommand("kubectl", "patch", "-n", namespace, "terraform", name, "--type", "merge", "-p", patch);
}

function approvalsIn({ spec, metadata }: Terraform): string[] {
  return [spec.approvePlan, metadata.annotations?.[APPROVE]].flatMap((approval) => approval || []);
}
