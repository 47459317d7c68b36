/** The live changes that a plan would undo as it takes a resource over. */
import { actionOf, type ResourceChange } from "../../engine/formats/plan.ts";
import { APPLY_MANAGER, identityOf, TYPED_MANAGER } from "../../provider/identity.ts";
import { alike, isAbsent, isZero, textAt, valueAt } from "../../provider/values.ts";
import { canDrift, wantedOf } from "./baseline.ts";
import { type LiveContext, type RawLiveChange, versionsOf } from "./live-changes.ts";

type Find = (resource: ResourceChange, context: LiveContext) => Promise<RawLiveChange[]>;

/** By an `import` block, or by the engine's `import` command with no apply since. */
export function isImported(resource: ResourceChange, context: LiveContext): boolean {
  const { type, change } = resource;
  if (!canDrift(resource) || !change.before || !change.after) return false;
  if (change.importing) return true;
  const { applied, attempts } = versionsOf(resource, context);
  if (applied || attempts.length > 0) return false;
  if (type === "kubernetes_manifest") return isAbsent(valueAt(change.before, ["manifest"]));
  return type === "kubectl_manifest" && /^ {2}managedFields:/m.test(textAt(change.before, "yaml_body") ?? "");
}

/**
 * Whoever imports what was made by hand has written down what it is to be. But an import also moves a resource to another
 * type or stack, and then what others have changed in it is a live change still. `find` judges a resource of the state.
 */
export async function liveChangesInImport(
  resource: ResourceChange,
  context: LiveContext,
  find: Find,
): Promise<RawLiveChange[]> {
  const { address, type, change } = resource;
  const { last, plan } = context;
  // The objects of a release are compared with its revisions.
  if (!["update", "replace"].includes(actionOf(resource) ?? "") || type === "helm_release") return [];
  const adopted = { ...resource, change: { ...change, importing: undefined, before: withArguments(resource) } };
  const forgotten = plan.resource_changes?.find((other) => actionOf(other) === "forget" && isSameThing(other, adopted));
  if (forgotten && versionsOf(forgotten, context).applied)
    return find({ ...adopted, previous_address: forgotten.address }, context);

  // This stack's last apply says nothing of an object that it did not have, so every difference is a suspect.
  const baseline = { applied: { [last.hasher.address(address)]: wantedOf(adopted, last.hasher) } };
  const changes = await find(adopted, { ...context, last: { ...last, baseline, stateUntouched: false } });
  const identity = identityOf(type, adopted.change.before);
  // Outside Kubernetes, nothing records who made a resource or who changed it.
  if (!identity) return changes.filter(({ found, deferred }) => !deferred && !isZero(found));
  const providers = [identity.manager, TYPED_MANAGER, APPLY_MANAGER];
  return changes.filter(
    ({ cause, deferred, patchTarget }) =>
      (cause === "manual" || cause === "controller") &&
      // Every import of a manifest leaves its labels and annotations unknown.
      !(deferred && identity.form === "manifest") &&
      patchTarget?.subject.live.metadata.managedFields?.some(
        ({ manager = "", operation }) =>
          providers.includes(manager) && (manager !== "kubectl" || operation === "Apply"),
      ),
  );
}

/** An imported manifest has the live object, and none of the arguments that say which fields are git's. */
function withArguments({ type, change: { before, after } }: ResourceChange): unknown {
  const own = (...names: string[]): object => Object.fromEntries(names.map((name) => [name, valueAt(before, [name])]));
  if (type === "kubernetes_manifest") return { ...(after as object), ...own("object") };
  return type === "kubectl_manifest" ? { ...(after as object), ...own("id", "live_uid") } : before;
}

/** Under one type, or two that have the same attributes, as `kubernetes_secret` and `kubernetes_secret_v1` do. */
function isSameThing(one: ResourceChange, other: ResourceChange): boolean {
  const [a, b] = [one, other].map(({ type, change }) => [
    type.replace(/^(kubernetes_.*)_v1$/, "$1"),
    textAt(change.before, "id") ?? identityOf(type, change.before)?.object,
  ]);
  return a?.[1] !== undefined && alike(a, b);
}
