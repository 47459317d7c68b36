/** The real things that a plan creates, imports, deletes or keeps. */
import { shellCommand } from "../base/words.ts";
import { actionOf, type Plan, type ResourceChange } from "../engine/formats/plan.ts";
import { keyOf, type Managed } from "../ledger/inventory.ts";
import { managedOf } from "../provider/managed.ts";

export interface Touch {
  /** A `replace` keeps the thing's name. One that changes it is a `delete` and a `create`. */
  verb: "create" | "import" | "delete" | "replace" | "keep";
  managed: Managed;
  /** It is another stack's, and goes with the namespace or the definition at that address. */
  along?: true;
}

/** Resources that only write fields of someone else's object are left out. */
export function touchesOf({ resource_changes = [] }: Plan): Touch[] {
  return resource_changes.flatMap(touchesOfResource).filter(({ managed }) => !managed.patch);
}

function touchesOfResource(resource: ResourceChange): Touch[] {
  const { address, type, mode, deposed, change } = resource;
  if (mode !== "managed" || deposed) return [];
  const [before, after] = [change.before, change.after].map((values) => managedOf(address, type, values));
  const touch = (verb: Touch["verb"], managed: Managed | undefined): Touch[] => (managed ? [{ verb, managed }] : []);
  const imports = change.importing ? touch("import", before ?? after) : [];
  switch (actionOf(resource)) {
    case "create":
      return touch("create", after);
    case "delete":
      return touch("delete", before);
    case "forget":
      return [];
    case "replace":
      if (before && after && keyOf(before) === keyOf(after)) return [...imports, ...touch("replace", before)];
      return [...imports, ...touch("delete", before), ...touch("create", after)];
    default:
      return change.importing ? imports : touch("keep", before);
  }
}

/** Whether two things with one key are in one place. What cannot be told is `undefined`. */
export function inSamePlace(a: Managed, b: Managed): boolean | undefined {
  if (a.uid !== undefined && a.uid === b.uid) return true;
  if (a.cluster && b.cluster) return isSameCluster(a.cluster, b.cluster);
  return a.scope && b.scope ? a.scope === b.scope : undefined;
}

export function isSameCluster(a: NonNullable<Managed["cluster"]>, b: NonNullable<Managed["cluster"]>): boolean {
  return a.uid && b.uid ? a.uid === b.uid : a.server === b.server;
}

export function isOfChart({ type, object }: Managed): boolean {
  return type === "helm_release" && object !== undefined;
}

/** No block can let go of one object of a chart. With this annotation, an upgrade that drops it leaves it in place. */
export function keepFromHelm({ object }: Managed): string[] {
  if (!object) return [];
  const where = object.namespace ? ["-n", object.namespace] : [];
  return [
    shellCommand("kubectl", "annotate", ...where, `${object.kind}/${object.name}`, "helm.sh/resource-policy=keep"),
  ];
}
