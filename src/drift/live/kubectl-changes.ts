/** The live changes in the object of a `kubectl_manifest` that a plan would apply again. */

import type { ResourceChange } from "../../engine/formats/plan.ts";
import { identityOf } from "../../provider/identity.ts";
import { applyRemoves } from "../../provider/kubectl-apply.ts";
import { hasDrifted } from "../../provider/kubectl-fingerprint.ts";
import { isIgnored, kubectlObjectOf } from "../../provider/kubectl-manifest.ts";
import { textAt, valueAt } from "../../provider/values.ts";
import { isTheServersDoing, withKubectlUser, withLiveObject } from "../diagnose/kubectl-drift.ts";
import { comparedPart } from "./baseline.ts";
import { type LiveContext, liveChangesIn, type RawLiveChange } from "./live-changes.ts";

export async function liveChangesInKubectl(resource: ResourceChange, context: LiveContext): Promise<RawLiveChange[]> {
  const { actions, before, after } = resource.change;
  if (!before || !after || actions.includes("no-op")) return liveChangesIn(resource, context);
  const isRemade = actions.includes("delete") && valueAt(before, ["apply_only"]) !== true;
  const compared = await withLiveObject(resource, context, isRemade ? "object" : "lists").catch(context.causes.note);
  if (!compared) return hasDrifted(before) ? [unreadChange(resource)] : [];
  return (await liveChangesIn(compared, withStoredYaml(resource, context))).flatMap((found) => {
    const change = withKubectlUser(found, before, context.causes);
    // The provider's own plans do not show what the server makes of every apply.
    if (isTheServersDoing(change)) return [];
    const { subject, field } = change.patchTarget ?? {};
    const isAddition = change.fate === "left" && subject && field;
    const fate = isAddition && applyRemoves(after, subject.live, field.steps) ? "undone" : change.fate;
    if (fate === "left" && change.cause === "controller") return [];
    const caveat = isIgnored(after, change.path) ? "; `ignore_fields` hides it from plans, but an apply sends it" : "";
    return [{ ...change, fate, evidence: change.evidence + caveat }];
  });
}

/** No refresh changes the YAML in the state, so that is a baseline where the ledger has none. */
function withStoredYaml(resource: ResourceChange, context: LiveContext): LiveContext {
  const { address, previous_address = address, type, change } = resource;
  const { baseline, hasher } = context.last;
  const stored = hasher.value(comparedPart(type, change.before)) ?? {};
  const applied = { [hasher.address(previous_address)]: stored, ...baseline.applied };
  const last = { ...context.last, baseline: { ...baseline, applied } };
  return { ...context, last, drifted: new Map([[address, resource]]) };
}

/** With no object to compare, the provider's own record still shows that something has changed. */
function unreadChange({ address, type, change: { before, after } }: ResourceChange): RawLiveChange {
  return {
    ...{ address, type, object: kubectlObjectOf(before), path: "yaml_body", cause: "unknown", fate: "undone" },
    wanted: textAt(before, "yaml_incluster") ?? "no drift",
    found: textAt(before, "live_manifest_incluster") ?? textAt(before, "drift"),
    sensitive: true,
    forced: identityOf(type, after)?.force || undefined,
    evidence: "the provider finds a declared field changed, and the object could not be read to tell which",
  };
}
