/** What a heal may put back, and by which means. */

import { digest } from "../../base/digest.ts";
import { addressOf, parseState } from "../../engine/formats/state.ts";
import type { Settings } from "../../fleet/settings/schema.ts";
import type { Stack } from "../../fleet/stack.ts";
import { type DriftRecord, type Finding, findingKey, MOST_FINDINGS } from "../../ledger/drift-records.ts";
import { withoutKeys } from "../../provider/configuration.ts";
import { outlivesApply } from "../report.ts";

export interface Healing {
  /** To be put back by an apply. */
  applied: Finding[];
  /** The `healKey` of each of those. */
  keys: string[];
  /** The resources to limit that apply to, if the plan has anything else in it. */
  targets: string[] | undefined;
  /** To be patched field by field, because an apply could not fix them, or would also undo a controller's change. */
  patched: Finding[];
}

export function planHealing(findings: readonly Finding[], stack: Stack, { guard }: Settings): Healing {
  const healable = stack.settings.heal && stack.settings.apply !== "manual" ? findings.filter(isHealable) : [];
  const applied = healable.filter((finding) => isInPlan(finding) && !finding.entangled);
  // A list of findings at its size limit may have dropped a controller's field, so assume that there are others.
  const others =
    findings.length >= MOST_FINDINGS || findings.some((finding) => isInPlan(finding) && !applied.includes(finding));
  // A patch has no plan to review, so it is not allowed where a person or a policy must approve each plan.
  const unguarded = stack.settings.apply === "auto" && guard.policy === undefined;
  return {
    applied,
    keys: applied.map(healKey),
    targets: others ? [...new Set(applied.map(({ address }) => address))] : undefined,
    patched: healable.filter(
      ({ release, latent, entangled, cause }) => unguarded && (release || latent || (entangled && cause === "manual")),
    ),
  };
}

/** A Job runs when it is made, and most of its fields can be put back only by making it again. So it is left alone. */
export function isHealable(finding: Finding): boolean {
  const { cause, byHand, latent, returnedAfter, object, release } = finding;
  // Only a rollback undoes a revision of a Helm release, and no plan has what its provider does not read.
  if (release?.madeBy !== undefined || finding.unread) return false;
  const isEdit = cause === "manual" || (latent ? isHandEditedMetadata(finding) : byHand === true);
  return (isEdit || cause === "deleted") && returnedAfter === undefined && object?.kind !== "Job";
}

/** A declared label or annotation that a person has overwritten. No plan shows that. */
export function isHandEditedMetadata({ byHand, field = "" }: Finding): boolean {
  return byHand === true && /^\.metadata\.(labels|annotations)\./.test(field);
}

function isInPlan({ release, latent }: Finding): boolean {
  return !release && !latent;
}

/**
 * Whether this is a change that a heal's apply must not disturb. A value that admission or the server rewrites at every
 * update is not: it survives an apply.
 */
function isContested(finding: Finding): boolean {
  const rewritten = finding.cause === "normalized" || (finding.cause === "admission" && !finding.createOnly);
  return outlivesApply(finding) || (isInPlan(finding) && !isHealable(finding) && !rewritten);
}

/** Marks what cannot be applied alone. `-target` also applies all that its resource depends on. */
export async function markEntangled(findings: Finding[], pullState: () => Promise<string>): Promise<Finding[]> {
  const contested = findings.filter(isContested);
  if (contested.length === 0 || !findings.some(isHealable)) return findings;
  const dependencies = new Map<string, string[]>();
  for (const resource of parseState(await pullState()).resources) {
    const address = withoutKeys(addressOf(resource, undefined));
    const own = resource.instances.flatMap((instance) => instance.dependencies ?? []);
    dependencies.set(address, [...(dependencies.get(address) ?? []), ...own]);
  }
  const alsoApplies = ({ address }: Finding, other: Finding): boolean =>
    other.address === address
      ? other.cause !== "unknown"
      : (dependencies.get(withoutKeys(address)) ?? []).includes(withoutKeys(other.address));
  return findings.map((finding) =>
    isHealable(finding) && isInPlan(finding) && contested.some((other) => alsoApplies(finding, other))
      ? { ...finding, entangled: true }
      : finding,
  );
}

/** Identifies a value in a field. A different value in that field is a new edit, and is healed again. */
export function healKey(finding: Finding): string {
  return digest([findingKey(finding), finding.found]).slice(0, 16);
}

/**
 * Marks the findings that came back after a heal. A heal is remembered for `window`, and beyond that for as long as the
 * returned finding is still there.
 */
export function markReturned(
  findings: Finding[],
  healed: DriftRecord["healed"] = [],
  { now, window }: { now: number; window: number },
  earlier: readonly Finding[],
): Pick<DriftRecord, "findings" | "healed"> {
  const stillPresent = new Set(earlier.filter(({ returnedAfter }) => returnedAfter).map(healKey));
  const kept = healed.filter(({ key, at }) => now - Date.parse(at) < window || stillPresent.has(key));
  const times = new Map(kept.map(({ key, at }) => [key, at]));
  return {
    findings: findings.map((finding) => {
      const at = isHealable(finding) ? times.get(healKey(finding)) : undefined;
      const evidence = `${finding.evidence}; it came back after a heal, so it is left alone`;
      return at === undefined ? finding : { ...finding, returnedAfter: at, evidence };
    }),
    healed: kept.length > 0 ? kept : undefined,
  };
}
