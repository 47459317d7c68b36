/** What the upgrade of a Helm release would do to each live change in its objects. All of it is pure. */
import { isObject } from "../../base/json.ts";
import { actionOf, type ResourceChange } from "../../engine/formats/plan.ts";
import type { KubeObject } from "../../kube/objects.ts";
import type { LiveChange } from "../../ledger/drift-records.ts";
import { counterpart, type Field } from "../../provider/fields.ts";
import { STAND_IN } from "../../provider/helm-arguments.ts";
import { kindsTiedToInstall } from "../../provider/helm-first-install.ts";
import { type History, upgradeBase, wasDeployed } from "../../provider/helm-history.ts";
import { isSameWork, type ObjectUpgrade, upgradeWrites } from "../../provider/helm-patch.ts";
import { type ChartObject, objectsIn, sameObjectIn } from "../../provider/helm-release.ts";
import { alike, isEmpty, valueAt } from "../../provider/values.ts";
import { accountsFor, asInstalled, type ChartDifference } from "../diagnose/helm-drift.ts";
import type { RawPart } from "../finding.ts";
import { Hasher } from "./hasher.ts";
import { partsUndone } from "./parts.ts";

type Fate = Pick<LiveChange, "fate" | "reruns"> & {
  /** What is undone, where the commit changes the rest of the field. */
  parts?: RawPart[];
};

/** What an apply has written is no live change, even if it failed or was killed. Nor is what it never got to. */
export function isLiveChange({ madeBy, finding }: ChartDifference, { applied }: History): boolean {
  if (madeBy) return madeBy.byHand !== undefined;
  return wasDeployed(applied) || (finding.cause !== "deleted" && finding.cause !== "unknown");
}

/** Whether an upgrade writes each object whole, and not as a patch. */
export function replacesObjects(resource: ResourceChange): boolean {
  return actionOf(resource) === "replace" || valueAt(resource.change.after, ["force_update"]) === true;
}

/** `rendered` is the new manifest. Without it, the commit is taken to change nothing that was changed live. */
export function fatesUnder(
  resource: ResourceChange,
  history: History,
  rendered: ChartObject[] | undefined,
): (difference: ChartDifference) => Fate {
  const { name, applied } = history;
  const [current, next] = [objectsIn(upgradeBase(history)), rendered ?? objectsIn(applied)];
  const whole = replacesObjects(resource);
  const renamed = kindsTiedToInstall(applied.templates);

  return ({ rendered: declared, subject: { object, live }, part, madeBy }) => {
    const versionIn = (objects: ChartObject[]): KubeObject | undefined => {
      const found = sameObjectIn(objects, declared, name);
      return found && asInstalled(found, object, name);
    };
    const [from, to] = [versionIn(current), versionIn(next)];
    if (part === "extra") return { fate: from && !to ? "undone" : "left" };
    if (!to) return { fate: madeBy && part === "gone" ? "left" : "overwritten" };
    if (part === "gone") {
      if (object.kind !== "Job") return { fate: "undone" };
      return isSameWork(declared, to) && !renamed.has("Job")
        ? { fate: "undone", reruns: true }
        : { fate: "overwritten" };
    }

    const value = counterpart(part, live, to);
    // Git has caught up with a revision made by hand, or Helm carries that revision's values over.
    if (madeBy && accountsFor(value, valueAt(live, part.steps))) return { fate: "left" };
    const unchanged = isEmpty(value) ? isEmpty(part.wanted) : alike(value, part.wanted) || isUnknown(value);
    const upgrade = { object, live, from, to, guessed: !rendered, whole };
    if (unchanged) return { fate: upgradeWrites(part, upgrade) ? "undone" : "left" };
    const parts = partsUndoneBy(upgrade, part, value);
    return parts.length > 0 ? { fate: "undone", parts } : { fate: "overwritten" };
  };
}

/** A value that is known only after apply most likely stays what it was. */
function isUnknown(value: unknown): boolean {
  return typeof value === "string" && [value, Buffer.from(value, "base64")].some((text) => text.includes(STAND_IN));
}

/** What a failed upgrade has added, which `rendered` does not have and an upgrade to that would leave. */
export function leftoversUnder(
  resource: ResourceChange,
  history: History,
  rendered: ChartObject[],
  failed: ChartDifference[],
): ChartDifference[] {
  const fateOf = fatesUnder(resource, history, rendered);
  return failed.filter((difference) => {
    const { subject, part } = difference;
    const next = sameObjectIn(rendered, difference.rendered, history.name);
    if (part === "gone" || fateOf(difference).fate !== "left") return false;
    if (part === "extra" || !next) return !next;
    const value = counterpart(part, subject.live, asInstalled(next, subject.object, history.name));
    return !accountsFor(value, valueAt(subject.live, part.steps));
  });
}

/** Of a field to which the commit gives the new `value`. */
function partsUndoneBy(upgrade: ObjectUpgrade, { steps, wanted }: Field, value: unknown): RawPart[] {
  const found = valueAt(upgrade.live, steps);
  if (Array.isArray(found) && found.some(isObject)) {
    // The commit is the first to declare this list.
    const isDeclared = (element: unknown): boolean => [value].flat().some((own) => accountsFor(own, element));
    return found.flatMap((element, at) =>
      !isDeclared(element) && upgradeWrites({ steps: [...steps, at], wanted: undefined }, upgrade)
        ? [{ at: `[${at}]`, found: element, wanted: undefined }]
        : [],
    );
  }
  const hasher = new Hasher("");
  return partsUndone([hasher.value(wanted)], found, value, hasher);
}
