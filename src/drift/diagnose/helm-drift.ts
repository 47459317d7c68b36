/**
 * A `helm_release` plans clean whatever happens to its objects, so they are compared with the manifest of the revision
 * that was applied.
 */

import { UserError } from "../../base/errors.ts";
import { isObject } from "../../base/json.ts";
import { some } from "../../base/words.ts";
import type { ResourceChange } from "../../engine/formats/plan.ts";
import type { KubeClient } from "../../kube/client.ts";
import type { KubeObject, ObjectRef } from "../../kube/objects.ts";
import type { ObjectStamp } from "../../ledger/drift-records.ts";
import { APPEND, pairElements } from "../../provider/differences.ts";
import {
  type CountsAddition,
  counterpart,
  type Field,
  formatField,
  ownersOf,
  undeclaredFields,
} from "../../provider/fields.ts";
import { editedFiles, localChartOf } from "../../provider/helm-chart.ts";
import { type History, hasSameContent, isSettled, rewritesRelease, upgradeBase } from "../../provider/helm-history.ts";
import {
  type ChartObject,
  objectsIn,
  type Release,
  type ReleaseName,
  sameObjectIn,
} from "../../provider/helm-release.ts";
import { withEncodedData } from "../../provider/kubectl-manifest.ts";
import { sameAmount } from "../../provider/quantities.ts";
import { isNamedSecret } from "../../provider/secret-names.ts";
import { includes, isAbsent, isEmpty, isZero, type Step, startsWith, valueAt } from "../../provider/values.ts";
import type { RawFinding } from "../finding.ts";
import { stampOf } from "../witness/object-stamp.ts";
import { API_SERVER, type Attribution, type Causes } from "./causes.ts";
import type { Subject } from "./dry-run.ts";

/** Maps that have one owner as a whole, so that no key of theirs shows in `managedFields`. */
const ATOMIC_MAPS = new Set<Step | undefined>(["selector", "nodeSelector"]);

/** One way in which the cluster differs from the applied revision. */
export interface ChartDifference {
  finding: RawFinding;
  /** The object, as a manifest has it. */
  rendered: ChartObject;
  subject: Subject;
  /** A field, or else a whole object that is `gone`, or that is `extra` since only a later revision has it. */
  part: Field | "gone" | "extra";
  /** The later revision that made it so, if one did. */
  madeBy: Release | undefined;
}

export interface ReleaseContext {
  client: KubeClient;
  causes: Causes;
  signal: AbortSignal | undefined;
  /** What an upgrade is about to write whole. With none, what controllers have added is no difference. */
  replaces?: "lists" | "object" | undefined;
}

/** A revision, with what its manifest has for one object. */
interface Version {
  release: Release;
  object: ChartObject | undefined;
}

type Found = Omit<ChartDifference, "finding" | "rendered"> & { finding: Omit<RawFinding, "address" | "type"> };

/** The stamps are from the same reads that were compared, so that a change between the two cannot be missed. */
export async function checkRelease(
  address: string,
  history: History,
  context: ReleaseContext,
): Promise<{ rawFindings: RawFinding[]; stamps: ObjectStamp[] }> {
  const { name, latest } = history;
  if (!isSettled(latest)) throw new UserError(`Helm release ${name.namespace}/${name.name} is ${latest.status}`);
  const { differences, stamps } = await compareRelease(address, history, context, { expiring: false });
  const { object, metadata } = latest.storage;
  return {
    rawFindings: [...differences.map(({ finding }) => finding), ...otherRevision(address, history, differences)],
    stamps: [stampOf(object, metadata, context.client.now()), nextRevisionStamp(history), ...stamps],
  };
}

/** It moves when anyone makes another revision. */
export function nextRevisionStamp({ latest: { storage, revision } }: History): ObjectStamp {
  return stampOf({ ...storage.object, name: storage.object.name.replace(/\d+$/, String(revision + 1)) }, undefined, 0);
}

/** `expiring` includes the Jobs with a TTL, which are expected to disappear. */
export async function compareRelease(
  address: string,
  history: History,
  context: ReleaseContext,
  { expiring }: { expiring: boolean },
): Promise<{ differences: ChartDifference[]; stamps: ObjectStamp[] }> {
  const { name, applied, since } = history;
  const manifests = [applied, ...since].map((release) => ({ release, objects: objectsIn(release) }));
  const differences: ChartDifference[] = [];
  const stamps: ObjectStamp[] = [];
  for (const [at, { objects }] of manifests.entries()) {
    for (const rendered of objects) {
      if (!expiring && !isAbsent(valueAt(rendered, ["spec", "ttlSecondsAfterFinished"]))) continue;
      const versions = manifests.map(({ release, objects }) => ({
        release,
        object: sameObjectIn(objects, rendered, name),
      }));
      if (versions.slice(0, at).some(({ object }) => object)) continue;
      // One object that may not be read, or whose kind is gone, must not hide the drift of the others.
      const check = await checkObject(rendered, versions, name, context).catch(context.causes.note);
      if (check === undefined) continue;
      stamps.push(check.stamp);
      for (const { finding, ...found } of check.found)
        differences.push({ ...found, rendered, finding: { ...about(address, history, found.madeBy), ...finding } });
    }
  }
  return { differences, stamps };
}

/** The finding for a release at another revision, where none of `differences` tells of that. */
export function otherRevision(address: string, history: History, differences: ChartDifference[]): RawFinding[] {
  const { applied, latest, lost } = history;
  if (differences.some(({ madeBy }) => madeBy) || (lost === undefined && hasSameContent(applied, latest))) return [];
  const wanted = lost ?? applied.revision;
  const finding = { ...about(address, history, latest), ...causeIn(latest), path: "revision" };
  const evidence = lost === undefined ? finding.evidence : `${finding.evidence}; Helm no longer has the one applied`;
  return [{ ...finding, wanted, found: latest.revision, evidence }];
}

/** The finding for a failed upgrade that a person has rolled back, or replaced with one of their own. */
export function upgradeTakenBack(address: string, history: History): RawFinding[] {
  const { takenBack } = history;
  const base = upgradeBase(history);
  if (!takenBack || hasSameContent(takenBack, base)) return [];
  const cause = causeIn(base);
  const evidence = `${cause.evidence}, after revision ${takenBack.revision} had failed`;
  const values = { wanted: takenBack.revision, found: base.revision };
  return [{ ...about(address, history, base), ...cause, ...values, path: "revision", evidence }];
}

/** The finding for a local chart with an edit that no plan shows. `working` is where the engine runs. */
export function editedChart(resource: ResourceChange, history: History, working: string): RawFinding[] {
  const { address, type, change } = resource;
  const chart = rewritesRelease(resource) ? undefined : localChartOf(change.after, working);
  const edited = chart ? editedFiles(chart, history, change.after) : [];
  const evidence = `the chart is not the one deployed (${some(edited)})`;
  return edited.length > 0 ? [{ address, type, path: "chart", cause: "unknown", evidence }] : [];
}

function about(
  address: string,
  { name, applied, latest }: History,
  madeBy: Release | undefined,
): Pick<RawFinding, "address" | "type" | "release"> {
  const { revision } = hasSameContent(applied, latest) ? latest : applied;
  return { address, type: "helm_release", release: { ...name, revision, ...(madeBy && { madeBy: madeBy.revision }) } };
}

function causeIn({ revision, byHand, storage }: Release): Attribution {
  const changedAt = storage.metadata.creationTimestamp;
  if (byHand === undefined)
    return {
      cause: "unknown",
      changedAt,
      evidence: `revision ${revision} is from an apply that the state does not have`,
    };
  const actor = byHand.toLowerCase();
  return { cause: "manual", actor, changedAt, evidence: `${actor} made revision ${revision}, outside any apply` };
}

/** `versions` begins with the applied revision, and goes on from the latest. */
async function checkObject(
  rendered: ChartObject,
  [applied, ...later]: Version[],
  release: ReleaseName,
  context: ReleaseContext,
): Promise<{ stamp: ObjectStamp; found: Found[] }> {
  const { client, signal } = context;
  const { apiVersion, kind, metadata } = rendered;
  const { namespaced } = await client.discover(rendered);
  const namespace = namespaced ? metadata.namespace || release.namespace : undefined;
  const object = { apiVersion, kind, namespace, name: metadata.name };
  const live = await client.get(object, { signal });
  const stamp = stampOf(object, live?.metadata, client.now());
  const wanted = asInstalled(rendered, object, release);
  const subject = { client, object, live: live ?? wanted, signal };
  const having = later.flatMap(({ release: by, object: its }) =>
    its ? { by, its: asInstalled(its, object, release) } : [],
  );

  if (applied?.object && live) return { stamp, found: await compare(subject, wanted, having, context) };
  if (applied?.object) return { stamp, found: [gone(subject, later.find((one) => !one.object)?.release)] };
  return { stamp, found: live && having[0] ? [extra(subject, having[0].by)] : [] };
}

function gone(subject: Subject, madeBy: Release | undefined): Found {
  const evidence = "the release's manifest has it, and the cluster does not";
  const why = madeBy ? causeIn(madeBy) : { evidence };
  const finding = { ...why, object: subject.object, path: "", cause: "deleted" as const, patchTarget: { subject } };
  return { finding, subject, part: "gone", madeBy };
}

function extra(subject: Subject, madeBy: Release): Found {
  const { object } = subject;
  const finding = { ...causeIn(madeBy), object, path: "metadata.name", field: ".metadata.name", found: object.name };
  return { finding, subject, part: "extra", madeBy };
}

async function compare(
  subject: Subject,
  wanted: KubeObject,
  later: { by: Release; its: KubeObject }[],
  { causes, replaces }: ReleaseContext,
): Promise<Found[]> {
  const { live, object } = subject;
  const isLater = (steps: Step[]): boolean =>
    later.some(({ its }) => !isEmpty(counterpart({ steps, wanted: undefined }, live, its)));
  const direct = chartDifferences(wanted, live, causes.countsAdditions(replaces));
  const isNew = ({ steps }: Field): boolean => !direct.some((one) => startsWith(steps, one.steps));
  const fields = [
    ...direct,
    ...(later.length > 0 ? addedFields(wanted, live, []) : []).filter((one) => isNew(one) && isLater(one.steps)),
  ];
  const attributions = await causes.of(subject, fields);
  return fields.flatMap((field, at) => {
    const found = valueAt(live, field.steps);
    const madeBy = later.find(({ its }) => accountsFor(counterpart(field, live, its), found))?.by;
    const own = attributions[at];
    // Skip what the API server itself defaults, drops or normalizes: no plan shows it, so there is nothing to fix.
    if (!own || own.actor === API_SERVER || own.cause === "normalized") return [];
    const formatted = formatField(field, live);
    const values = { wanted: field.wanted, found, sensitive: isNamedSecret(live, field.steps) };
    const place = { object, path: formatted.slice(1), field: formatted, patchTarget: { subject, field } };
    return [{ finding: { ...(madeBy ? causeIn(madeBy) : own), ...values, ...place }, subject, part: field, madeBy }];
  });
}

/** Whether a manifest that declares this would leave a field as it was found. */
export function accountsFor(declared: unknown, found: unknown): boolean {
  if (isEmpty(declared)) return isEmpty(found);
  return declaredDifferences(declared, found, ["spec"], () => false).length === 0;
}

/** The outermost fields and list elements that the live object has, and the manifest has not. */
function addedFields(wanted: unknown, found: unknown, steps: Step[]): Field[] {
  if (isEmpty(wanted)) return isEmpty(found) ? [] : [{ steps, wanted: undefined }];
  if (isObject(found))
    return Object.keys(found).flatMap((key) => addedFields(valueAt(wanted, [key]), found[key], [...steps, key]));
  if (!Array.isArray(wanted) || !wanted.every(isObject) || !Array.isArray(found)) return [];
  const partners = pairElements(wanted, found, (candidate, element) => accountsFor(element, candidate));
  return found.flatMap((element, at) => addedFields(wanted[partners.indexOf(at)], element, [...steps, at]));
}

/** Where an object differs from its manifest: in what that declares, or in an addition that `counts`. */
export function chartDifferences(wanted: KubeObject, live: KubeObject, counts: CountsAddition): Field[] {
  const byHand = (steps: Step[]): boolean => counts(ownersOf(live, steps)[0]?.manager ?? "", steps, live);
  const changed = declaredDifferences(wanted, live, [], byHand);
  const hasNoChange = (steps: Step[]): boolean => !changed.some((field) => startsWith(field.steps, steps));
  const added = undeclaredFields(live, wanted, counts, hasNoChange).filter(
    (steps) => !changed.some((field) => startsWith(steps, field.steps)),
  );
  const distinct = new Map(added.map((steps) => [JSON.stringify(steps), { steps, wanted: undefined }]));
  return [...changed, ...distinct.values()];
}

/**
 * The declared fields that differ in the live object. A value in a field declared empty, or an extra list element, may
 * come from the server, so it counts only if its writer does (`byHand`).
 */
function declaredDifferences(
  wanted: unknown,
  found: unknown,
  steps: Step[],
  byHand: (steps: Step[]) => boolean,
): Field[] {
  if (isEmpty(wanted) || (isZero(wanted) && isAbsent(found))) return [];
  if (wanted === "") return found !== "" && byHand(steps) ? [{ steps, wanted }] : [];
  const additions = (keys: Step[]): Field[] =>
    keys.map((key) => ({ steps: [...steps, key], wanted: undefined })).filter((field) => byHand(field.steps));
  if (isObject(wanted)) {
    const keys = ATOMIC_MAPS.has(steps.at(-1)) && isObject(found) ? Object.keys(found) : [];
    return [
      ...Object.entries(wanted).flatMap(([key, item]) =>
        declaredDifferences(item, valueAt(found, [key]), [...steps, key], byHand),
      ),
      ...additions(keys.filter((key) => !Object.hasOwn(wanted, key))),
    ];
  }
  if (Array.isArray(wanted) && wanted.every(isObject) && Array.isArray(found)) {
    const matches = (candidate: unknown, element: unknown): boolean =>
      declaredDifferences(element, candidate, [], () => false).length === 0;
    const partners = pairElements(wanted, found, matches);
    const paired = new Set(partners);
    return [
      ...partners.flatMap((partner, at) =>
        partner === undefined
          ? [{ steps: [...steps, APPEND], wanted: wanted[at] }]
          : declaredDifferences(wanted[at], found[partner], [...steps, partner], byHand),
      ),
      ...additions([...found.keys()].filter((at) => !paired.has(at))),
    ];
  }
  return includes(found, wanted) || (steps[0] === "spec" && sameAmount(wanted, found)) ? [] : [{ steps, wanted }];
}

/** A rendered object as the server holds it after Helm has installed it. */
export function asInstalled(rendered: KubeObject, { namespace }: ObjectRef, release: ReleaseName): KubeObject {
  const { status: _status, metadata, ...content } = rendered;
  const labels = { ...metadata.labels, "app.kubernetes.io/managed-by": "Helm" };
  const owner = { "meta.helm.sh/release-name": release.name, "meta.helm.sh/release-namespace": release.namespace };
  const installed = {
    ...content,
    metadata: { ...metadata, namespace, labels, annotations: { ...metadata.annotations, ...owner } },
  };
  return withEncodedData(installed) as KubeObject;
}
