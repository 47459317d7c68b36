/** Objects to a plan that would undo a live change. All of it is pure. */

import { shellCommand, some } from "../base/words.ts";
import { isHealable } from "../drift/heal/plan.ts";
import { shownKey } from "../drift/heal/put-back.ts";
import { isKeepable } from "../drift/keepable.ts";
import { actionOf, type Plan } from "../engine/formats/plan.ts";
import type { Stack } from "../fleet/stack.ts";
import { describeObject } from "../kube/objects.ts";
import { type LiveChange, liesWithin } from "../ledger/drift-records.ts";
import { describeLiveChange, isUnknownPart } from "../ledger/live-change-text.ts";
import type { Objection } from "../ledger/records.ts";
import { declaredManifest } from "../provider/kubectl-manifest.ts";
import { alike } from "../provider/values.ts";

export function judgeReverts({ path, settings }: Stack, live: readonly LiveChange[]): Objection[] {
  if (settings.onDrift === "revert") return [];
  const undone = live.filter(({ fate }) => fate === "undone");
  const healed = new Set(settings.heal && settings.apply !== "manual" ? undone.filter(isHealable) : []);
  // Healing a resource also undoes its own differences of no known cause.
  const healedResources = new Set([...healed].map(({ address }) => address));
  const isHealed = (change: LiveChange): boolean =>
    healed.has(change) || (change.cause === "unknown" && healedResources.has(change.address));
  return undone
    .filter((change) => change.reruns || !(isHarmless(change) || isHealed(change)))
    .map((finding) => objectionTo(path, finding));
}

/** A person has asked for the `agreed` findings to be put back. No setting lets that apply undo any other. */
export function judgePutBack(
  { path }: Stack,
  live: readonly LiveChange[],
  agreed: readonly string[],
  conflicts: readonly Objection[],
): Objection[] {
  const isInConflict = ({ address, path: attribute }: LiveChange): boolean =>
    conflicts.some(({ finding }) => finding?.address === address && liesWithin(attribute, finding.path));
  return live
    .filter((change) => change.fate === "undone" && !isInConflict(change))
    .filter((change) => change.reruns || (isKeepable(change) && !agreed.includes(shownKey(change))))
    .map((finding) => objectionTo(path, finding));
}

function objectionTo(stack: string, finding: LiveChange): Objection {
  return { guard: "revert", reason: reasonFor(finding), commands: waysOut(stack, finding), finding };
}

/** `addresses` are those that the plan deletes, and that git has never had. */
export function judgeHandApplied({ settings }: Stack, addresses: readonly string[]): Objection[] {
  if (settings.onDrift === "revert" || addresses.length === 0) return [];
  const reason = `the plan would delete what was applied from another branch or clone: ${some(addresses)}. To keep it, merge its code`;
  return [{ guard: "revert", reason }];
}

/** With `force_new`, even a comment in the YAML of a `kubectl_manifest` replaces its object. */
export function judgeReruns({ settings }: Stack, { resource_changes = [] }: Plan): Objection[] {
  return resource_changes.flatMap((resource): Objection[] => {
    const { address, type, change, action_reason: reason = "" } = resource;
    const isReplaced =
      type === "kubectl_manifest" && actionOf(resource) === "replace" && !/taint|trigger|request/.test(reason);
    if (!isReplaced || settings.onDrift === "revert") return [];
    const [before, after] = [change.before, change.after].map(declaredManifest);
    if (before?.kind !== "Job" || !alike(before, after)) return [];
    return [
      { guard: "revert", reason: `the plan would run the Job of ${address} again, and its YAML means what it did` },
    ];
  });
}

/** Whether the value comes back by itself, or the resource's author has said that git wins. */
function isHarmless(change: LiveChange): boolean {
  return change.forced === true || !isKeepable(change);
}

function reasonFor(change: LiveChange): string {
  const { address, object, path, reruns } = change;
  const thing = object ? `${describeObject(object)} (${address})` : address;
  if (isUnknownPart(change)) return `the plan may undo a live change: ${describeLiveChange(change)}`;
  if (change.unread)
    return `the plan would undo a live change that its provider does not read: ${describeLiveChange(change)}`;
  if (change.release && path === "revision")
    return `the plan would upgrade ${address} over revision ${change.found}: ${change.evidence}`;
  if (path !== "")
    return `the plan would ${reruns ? "run a Job again to " : ""}undo a live change: ${describeLiveChange(change)}`;
  return reruns ? `the plan would run ${thing} again: it is gone` : `the plan would make ${thing} again: it is gone`;
}

/** The third way out is the hold's approval. */
function waysOut(stack: string, { type, path, field, part, release, unread }: LiveChange): string[] {
  if (unread || part || (release && path !== "" && !field)) return [];
  const keep = shellCommand("holdfast", "fix", "--keep", stack);
  const canBeIgnored = path !== "" && !release && type !== "kubectl_manifest";
  return canBeIgnored ? [keep, "holdfast fix --from-drift"] : [keep];
}
