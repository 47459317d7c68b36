/** Finds what has changed outside git in the resources of a plan, who changed it, and what the plan would do to it. */

import { canonicalJson } from "../../base/digest.ts";
import { parseJson } from "../../base/json.ts";
import { actionOf, type Plan, type ResourceChange } from "../../engine/formats/plan.ts";
import { hasMark, markAt } from "../../engine/formats/sensitive.ts";
import type { Baseline, Hashed } from "../../ledger/baseline.ts";
import type { LiveChange } from "../../ledger/drift-records.ts";
import { isSetByReference } from "../../provider/configured.ts";
import { type Difference, differencesOf } from "../../provider/differences.ts";
import { identityOf } from "../../provider/identity.ts";
import { managedOf } from "../../provider/managed.ts";
import { alike, startsWith } from "../../provider/values.ts";
import { type DiagnosisContext, explainDifferences, missing } from "../diagnose/resource-drift.ts";
import type { RawFinding } from "../finding.ts";
import { canDrift, comparedPart, wantedOf } from "./baseline.ts";
import { unfolded } from "./folding.ts";
import type { Hasher } from "./hasher.ts";
import { partsUndone, UNKNOWN_PART } from "./parts.ts";
import { asksForAnother, type Divergence, divergencesOf, placeOf } from "./three-way.ts";
import { isDeletedPolicy, type ReadSecret, rotationOf, VERSIONED_SECRET } from "./vault-secrets.ts";

const RESTARTED_AT = "kubectl.kubernetes.io/restartedAt";

/** With unmasked values. It must go through `redactFinding` before it is shown or stored. */
export type RawLiveChange = RawFinding & Pick<LiveChange, "fate" | "forced" | "deferred" | "reruns">;

/** What is known of a stack's last apply. */
export interface LastApply {
  /** Empty where the ledger has none for this state. */
  baseline: Baseline;
  hasher: Hasher;
  /** When Holdfast last applied the stack, if it knows of that. */
  at: string | undefined;
  /** Whether the state is still as that apply wrote it. */
  stateUntouched: boolean;
}

export interface LiveContext extends DiagnosisContext {
  last: LastApply;
  /** The resources as the state had them, where the refresh found them changed or gone. */
  drifted: ReadonlyMap<string, ResourceChange>;
  readSecret: ReadSecret;
}

export async function liveChangesIn(resource: ResourceChange, context: LiveContext): Promise<RawLiveChange[]> {
  if (!canDrift(resource)) return [];
  if (isDeletedPolicy(resource) && actionOf(resource) === "update") {
    const { address, type } = resource;
    return [{ address, type, path: "", cause: "deleted", evidence: "its provider finds it empty", fate: "undone" }];
  }
  const action = actionOf(resource);
  const changes =
    action === "create"
      ? deletion(resource, context)
      : action === "update" || action === "replace"
        ? [
            ...withFoldedChange(resource, context, await edits(resource, context)),
            ...(await rotationIn(resource, context)),
          ]
        : [];
  const forced = identityOf(resource.type, resource.change.after)?.force;
  return changes.map((change) => ({ ...change, ...(forced && { forced }) }));
}

function deletion(resource: ResourceChange, { last, drifted, plan }: LiveContext): RawLiveChange[] {
  const { address, type, change } = resource;
  const { applied, attempts } = versionsOf(resource, { last, drifted });
  const vanished = drifted.get(address)?.change;
  const before = applied ?? (vanished && last.hasher.value(comparedPart(type, vanished.before)));
  if (!before || attempts.includes(null)) return [];
  const object = managedOf(address, type, vanished?.before ?? change.after)?.object;
  const isJob = object?.kind === "Job";
  if (asksForAnother(resource, before, isJob, last.hasher)) return [];
  const finding = vanished
    ? missing(resource, plan)
    : { address, type, path: "", cause: "deleted" as const, evidence: "it was applied, and has left the state since" };
  return [{ ...finding, object, fate: "undone", ...(isJob && { reruns: true }) }];
}

async function edits(resource: ResourceChange, context: LiveContext): Promise<RawLiveChange[]> {
  const { type, change, action_reason: reason = "" } = resource;
  const { last } = context;
  const { applied, attempts } = versionsOf(resource, context);
  const stored = storedOf(resource, context);
  const tried = attempts.filter((attempt) => attempt !== null);
  const all = divergencesOf(resource, [applied ?? stored, ...tried], last.hasher).filter(
    ({ difference }) => !difference.unknown || isDeferred(resource, difference, context.plan, tried.length > 0),
  );
  const identity = identityOf(type, change.before);
  // With no baseline, a refresh may have written a live value into the state. Then only the cluster still knows.
  const suspects = all
    .filter(({ moved }) => moved !== "git" || (!applied && tried.length === 0 && identity))
    .filter((divergence) => !(applied && isSpentRestart(divergence, all)));
  if (suspects.length === 0) return [];

  const asStored = new Set(
    divergencesOf(resource, [stored], last.hasher).flatMap(({ moved, difference }) =>
      moved === "git" ? [placeOf(difference)] : [],
    ),
  );
  const differences = suspects.map(({ difference }) => difference);
  const findings = await explainDifferences(resource, differences, context);
  const changes = suspects.flatMap((divergence, at): RawLiveChange[] => {
    const finding = { object: identity?.object, ...respelled(findings[at] as RawFinding) };
    // The apply itself got this value back, so it is the provider's or the server's form of what git asked for.
    const isEcho = last.stateUntouched && asStored.has(placeOf(divergence.difference)) && finding.cause === "unknown";
    // The provider can also fail to read back a value that the object has.
    const isAsWanted =
      finding.field !== undefined && finding.wanted !== undefined && alike(finding.found, finding.wanted);
    const fate = isEcho || isAsWanted ? undefined : fateOf(divergence, finding, applied ? "baseline" : last);
    const { found, wanted, unknown } = divergence.difference;
    const parts = fate === "overwritten" ? partsUndone(divergence.applied, found, wanted, last.hasher) : [];
    if (parts.length > 0) return parts.map((part) => ({ ...finding, part, fate: "undone" }));
    // A server-side apply removes only its own fields.
    const outlives =
      identity && identity.form !== "typed" && finding.wanted === undefined && actionOf(resource) === "update";
    return fate ? [{ ...finding, fate: outlives && !unknown ? "left" : fate, deferred: unknown }] : [];
  });
  const unasked =
    changes.filter(({ fate, part }) => fate === "undone" && !part).length === all.length &&
    !/taint|trigger/.test(reason);
  const reruns = actionOf(resource) === "replace" && identity?.object.kind === "Job" && unasked;
  return reruns ? changes.map((one) => ({ ...one, reruns })) : changes;
}

/**
 * A fold that neither git, the state nor the live resource still has was changed on both sides, and no longer tells where.
 * So unless the state is as the last apply wrote it, or has the work of an unfinished one, the plan may undo something.
 */
export function withFoldedChange(
  resource: ResourceChange,
  context: Pick<LiveContext, "last" | "drifted">,
  found: RawLiveChange[],
): RawLiveChange[] {
  const { address, previous_address = address, type, change } = resource;
  const { baseline, hasher, stateUntouched } = context.last;
  const isKnown = [address, previous_address].some((one) => baseline.applied[hasher.address(one)]);
  if (stateUntouched || !isKnown || versionsOf(resource, context).applied) return found;
  const stored = storedOf(resource, context);
  const isOwnWork = baseline.attempted?.[hasher.address(address)]?.some((one) => one && unfolded(one, () => [stored]));
  const first = differencesOf(resource).find(({ unknown }) => !unknown);
  if (isOwnWork || !first) return found;
  const where = { address, type, path: String(first.steps[0]), object: identityOf(type, change.before)?.object };
  const evidence = "it is not as it was last applied";
  return [...found, { ...where, cause: "unknown", evidence, fate: "undone", part: UNKNOWN_PART }];
}

/** Taking out the mark of `kubectl rollout restart` only replaces the pods, as a commit to their template does anyway. */
function isSpentRestart({ difference }: Divergence, all: readonly Divergence[]): boolean {
  const rollsPods = ({ moved, difference: other }: Divergence): boolean =>
    other !== difference && moved !== "live" && !other.unknown && startsWith(other.steps, ["spec", 0, "template"]);
  return difference.wanted === undefined && difference.steps.at(-1) === RESTARTED_AT && all.some(rollsPods);
}

export async function rotationIn(
  resource: ResourceChange,
  context: Pick<LiveContext, "last" | "drifted" | "readSecret">,
): Promise<RawLiveChange[]> {
  if (resource.type !== VERSIONED_SECRET) return [];
  const { applied = storedOf(resource, context), attempts } = versionsOf(resource, context);
  const found = await rotationOf(resource, { applied, attempts }, context.last.hasher, context.readSecret);
  return found ? [{ ...found, fate: "undone", unread: true }] : [];
}

/** The resource as the state had it before the refresh. */
function storedOf(
  { address, type, change }: ResourceChange,
  { last, drifted }: Pick<LiveContext, "last" | "drifted">,
): Hashed {
  return last.hasher.value(comparedPart(type, drifted.get(address)?.change.before ?? change.before)) ?? {};
}

/** `undefined` if it is no live change. */
function fateOf(
  { moved, difference }: Divergence,
  { cause, changedAt, object }: RawFinding,
  known: "baseline" | LastApply,
): LiveChange["fate"] | undefined {
  const isAnothers = cause === "manual" || cause === "controller";
  // An attribute that waits for a deferred data source most likely gets the value that it had.
  if (difference.unknown) return isAnothers || (!object && moved !== "git") ? "undone" : undefined;
  if (moved === "live") return "undone";
  // Where no apply is known, nothing shows that it is a commit which changes the field.
  if (moved === "both") return known === "baseline" || known.at ? "overwritten" : "undone";
  const olderThanApply = known !== "baseline" && known.at && changedAt && changedAt < known.at;
  return isAnothers && !olderThanApply ? "undone" : undefined;
}

/** A resource with a fold that can no longer be opened has no baseline. */
export function versionsOf(
  resource: ResourceChange,
  { last: { baseline, hasher }, drifted }: Pick<LiveContext, "last" | "drifted">,
): { applied: Hashed | undefined; attempts: (Hashed | null)[] } {
  const { address, previous_address = address, type, change } = resource;
  const [key, former] = [hasher.address(address), hasher.address(previous_address)];
  const known = (): unknown[] => [
    wantedOf(resource, hasher),
    ...[change, drifted.get(address)?.change].map((one) => hasher.value(comparedPart(type, one?.before))),
  ];
  const applied = baseline.applied[key] ?? baseline.applied[former];
  const attempts = (baseline.attempted?.[key] ?? []).map((one) => one && unfolded(one, known));
  return { applied: applied && unfolded(applied, known), attempts: attempts.filter((one) => one !== undefined) };
}

/**
 * Whether an unknown value is one that git sets, and whose last value is known. What a provider computes is unknown in
 * many plans, and says nothing.
 */
function isDeferred(resource: ResourceChange, { steps }: Difference, plan: Plan, afterAttempt: boolean): boolean {
  const { type, change } = resource;
  const identity = identityOf(type, change.before);
  if (identity?.form === "typed" && actionOf(resource) === "update") return true;
  if (type === "kubernetes_manifest") return hasMark(steps.reduce(markAt, change.after_unknown));
  // Outside Kubernetes, nothing tells a live change from what an unfinished apply made of the value.
  return (
    (identity !== undefined || !afterAttempt) && type !== "helm_release" && isSetByReference(plan, resource, steps)
  );
}

/** Many APIs give a JSON document or a text back in their own layout. */
function respelled(finding: RawFinding): RawFinding {
  const { cause, wanted, found } = finding;
  if (cause !== "unknown" || finding.field || typeof wanted !== "string" || typeof found !== "string") return finding;
  const meaningOf = (text: string): string => canonicalJson(parseJson(text) ?? text.trim());
  if (meaningOf(wanted) !== meaningOf(found)) return finding;
  return { ...finding, cause: "normalized", evidence: "it is the same text or document, laid out in another way" };
}
