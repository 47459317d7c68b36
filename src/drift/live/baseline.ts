/** Keeps a stack's baseline in step with its applies. All of it is pure. */

import { canonicalJson } from "../../base/digest.ts";
import { isObject } from "../../base/json.ts";
import { leavesOf } from "../../base/secret-parts.ts";
import type { Plan, ResourceChange } from "../../engine/formats/plan.ts";
import { type State, valuesInState } from "../../engine/formats/state.ts";
import type { Baseline, Hashed } from "../../ledger/baseline.ts";
import { declaredManifest } from "../../provider/kubectl-manifest.ts";
import { STATE_ONLY } from "../../provider/managed.ts";
import { valueAt } from "../../provider/values.ts";
import { releasesSettled, releasesWithAttempt } from "./applied-releases.ts";
import { declaredSettled, declaredWithAttempt } from "./declared.ts";
import { folded, foldsUnknown } from "./folding.ts";
import { type Hasher, UNKNOWN } from "./hasher.ts";
import { VERSIONED_SECRET } from "./vault-secrets.ts";

/** In bytes of JSON. A larger resource is folded. */
const LARGEST_RESOURCE = 50_000;
const LARGEST_BASELINE = 1_000_000;
const SMALLEST_FOLDED = 100;
const MOST_ATTEMPTS = 4;

/** Whether something other than an apply can change the resource. */
export function canDrift({ mode, type, deposed }: ResourceChange): boolean {
  return mode === "managed" && deposed === undefined && !STATE_ONLY.test(type);
}

/** The part of a resource's values that a live change shows in, under the names that its differences have. */
export function comparedPart(type: string, values: unknown): unknown {
  if (type === "kubectl_manifest") {
    const isUnknown = valueAt(values, ["yaml_body"]) === true;
    return { manifest: isUnknown || (valueAt(values, ["manifest"]) ?? declaredManifest(values)) };
  }
  if (type === "kubernetes_manifest") return { manifest: valueAt(values, ["object"]) };
  return type === "helm_release" ? { name: valueAt(values, ["name"]), version: valueAt(values, ["version"]) } : values;
}

export function wantedOf({ type, change }: ResourceChange, hasher: Hasher): Hashed {
  // The plan has the version that a secret's update replaces.
  const unknown =
    type === VERSIONED_SECRET ? { ...(change.after_unknown as object), metadata: true } : change.after_unknown;
  return hasher.value(comparedPart(type, change.after), comparedPart(type, unknown)) ?? {};
}

/** The baseline as a plan's apply starts. That may stop anywhere, so each resource may be as it was or as planned. */
export function withAttempt(baseline: Baseline, plan: Plan, hasher: Hasher): Baseline {
  const applied = { ...baseline.applied };
  const attempted = { ...baseline.attempted };
  const drifted = new Map(plan.resource_drift?.map((resource) => [resource.address, resource]));
  for (const resource of plan.resource_changes?.filter(canDrift) ?? []) {
    const { address, previous_address = address, change } = resource;
    const [key, former] = [hasher.address(address), hasher.address(previous_address)];
    const before = applied[key] ?? applied[former];
    if (before) applied[key] = before;
    const wanted = change.after ? [wantedOf(resource, hasher)] : [];
    if (change.actions.every((action) => action === "no-op") && wanted[0]) {
      const stored = (drifted.get(address) ?? resource).change.before;
      applied[key] =
        resource.type === VERSIONED_SECRET
          ? secretAsApplied(attempted[key] ? undefined : before, stored, hasher)
          : wanted[0];
      delete attempted[key];
    } else {
      const absent = change.actions.every((action) => action === "update") ? [] : [null];
      attempted[key] = latestDistinct([...(attempted[key] ?? []), ...absent, ...wanted]);
    }
  }
  const releases = releasesWithAttempt(baseline.releases, plan, hasher);
  const declared = declaredWithAttempt(baseline.declared, plan, hasher);
  return withParts(withinLimits({ ...baseline, applied, attempted, releases, declared, parts: undefined }), hasher);
}

/** A secret plans clean at any version, so it keeps the one that it had, unless someone else's apply has sent new data. */
function secretAsApplied(last: Hashed | undefined, stored: unknown, hasher: Hasher): Hashed {
  const now = hasher.value(stored) ?? {};
  const isKept = (name: string): boolean => valueAt(last, [hasher.step(name)]) === valueAt(now, [hasher.step(name)]);
  return last && isKept("data_json") && isKept("data_json_wo_version") ? last : now;
}

/** The baseline once the latest attempt has got through, and left `state`. `isWhole`: it is known to have had no targets. */
export function settled(baseline: Baseline, state: State, hasher: Hasher, isWhole = false): Baseline {
  const { lineage, applied, attempted = {}, lacksParts } = baseline;
  const now: Baseline["applied"] = {};
  for (const { address, type, values } of valuesInState(state)) {
    const key = hasher.address(address);
    const planned = attempted[key]?.at(-1);
    const result = planned ? filledIn(planned, hasher.value(comparedPart(type, values))) : applied[key];
    if (result) now[key] = result;
  }
  const releases = releasesSettled(baseline.releases, state, hasher);
  const declared = declaredSettled(baseline.declared, state, hasher, isWhole);
  return withParts(withinLimits({ lineage, applied: now, releases, declared, lacksParts }), hasher);
}

/** The planned values win over the state's, which has whatever a controller wrote while the apply waited. */
function filledIn(planned: Hashed, stored: unknown): Hashed | undefined {
  if (planned === UNKNOWN || foldsUnknown(planned)) return stored as Hashed | undefined;
  if (Array.isArray(planned)) return planned.map((item, at) => filledIn(item, valueAt(stored, [at])) ?? {});
  if (!isObject(planned)) return planned;
  const entries = Object.entries(planned).map(([name, item]) => [name, filledIn(item, valueAt(stored, [name]))]);
  return Object.fromEntries(entries.filter(([, item]) => item !== undefined));
}

function latestDistinct(attempts: (Hashed | null)[]): (Hashed | null)[] {
  const texts = attempts.map(canonicalJson);
  return attempts.filter((_, at) => !texts.includes(texts[at] ?? "", at + 1)).slice(-MOST_ATTEMPTS);
}

/** Folds the largest resources until all fit. One that is left out even then is compared with its state. */
function withinLimits(baseline: Baseline): Baseline {
  const { applied, attempted } = baseline;
  const sizeOf = (key: string): number => JSON.stringify([key, applied[key], attempted?.[key]]).length;
  const sizes = Object.keys({ ...applied, ...attempted })
    .map((key) => ({ key, size: sizeOf(key) }))
    .sort((a, b) => a.size - b.size);
  let room = LARGEST_BASELINE;
  for (const [at, { key, size }] of sizes.entries()) {
    const share = Math.min(LARGEST_RESOURCE, room / (sizes.length - at));
    const [last, tried] = [applied[key], attempted?.[key]];
    if (size > share) {
      const each = Math.max(SMALLEST_FOLDED, share / ((tried?.length ?? 0) + 1) - SMALLEST_FOLDED);
      if (last) applied[key] = folded(last, each);
      if (attempted && tried) attempted[key] = tried.map((one) => one && folded(one, each));
    }
    room -= size > share ? sizeOf(key) : size;
    if (room >= 0) continue;
    delete applied[key];
    delete attempted?.[key];
  }
  return baseline;
}

/** Adds the parts of its texts, the smallest first, in the room that the resources have left. */
function withParts(baseline: Baseline, hasher: Hasher): Baseline {
  const all = new Map<string, Hashed>();
  const collect = (hashed: unknown): void => {
    for (const { text: hash } of leavesOf(hashed)) {
      const parts = all.has(hash) ? undefined : hasher.partsOf(hash);
      if (parts) all.set(hash, parts);
      if (isObject(parts)) collect(parts);
    }
  };
  collect([baseline.applied, baseline.attempted]);
  let room = LARGEST_BASELINE - JSON.stringify(baseline).length;
  const fitting = [...all]
    .map((entry) => ({ entry, size: JSON.stringify(entry).length }))
    .sort((a, b) => a.size - b.size)
    .filter(({ size }) => {
      room -= size;
      return room >= 0;
    });
  const parts = fitting.length > 0 ? Object.fromEntries(fitting.map(({ entry }) => entry)) : undefined;
  return { ...baseline, ...(parts && { parts }), ...(fitting.length < all.size && { lacksParts: true }) };
}
