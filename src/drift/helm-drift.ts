/** A `helm_release` plans clean whatever happens to its objects, so they are compared with the release's manifest. */
import { isObject } from "../base/digest.ts";
import { UserError } from "../base/errors.ts";
import type { KubeClient } from "../kube/client.ts";
import type { KubeObject, ObjectRef } from "../kube/objects.ts";
import type { Sighting } from "../ledger/drift-records.ts";
import { API_SERVER, type Causes } from "./causes.ts";
import { APPEND, pairElements } from "./differences.ts";
import type { Subject } from "./dry-run.ts";
import { base64 } from "./field-map.ts";
import { counterpart, type Field, ownedFields, spellField } from "./fields.ts";
import type { Draft } from "./finding.ts";
import { objectsIn, type ReleaseName, readRelease } from "./helm-release.ts";
import { sightingOf } from "./sighting.ts";
import { sameAmount } from "./spelling.ts";
import { includes, isAbsent, isHollow, isZero, type Step, valueAt } from "./values.ts";

/** kubectl's own bookkeeping, such as the time of a restart. */
const BOOKKEEPING = /^kubectl\.kubernetes\.io\//;

export interface ReleaseCheck {
  drafts: Draft[];
  /** The very readings that were compared, so that no change can slip in between. */
  sightings: Sighting[];
}

interface Context {
  client: KubeClient;
  causes: Causes;
  signal: AbortSignal | undefined;
}

export async function checkRelease(address: string, name: ReleaseName, context: Context): Promise<ReleaseCheck> {
  const { client, signal } = context;
  const release = await readRelease(client, name, signal);
  if (release?.status !== "deployed") {
    throw new UserError(
      `Helm release ${name.namespace}/${name.name} is ${release?.status ?? "not stored in the cluster"}`,
    );
  }
  const sightings = [sightingOf(release.storage.object, release.storage.metadata, client.now())];
  const drafts: Draft[] = [];
  const rollback = { name: name.name, namespace: name.namespace, revision: release.revision };
  for (const rendered of objectsIn(release)) {
    // Such a Job is meant to go.
    if (!isAbsent(valueAt(rendered, ["spec", "ttlSecondsAfterFinished"]))) continue;
    const { apiVersion, kind, metadata } = rendered;
    const { namespaced } = await client.discover(rendered);
    const namespace = namespaced ? metadata.namespace || name.namespace : undefined;
    const object = { apiVersion, kind, namespace, name: metadata.name };
    const live = await client.get(object, { signal });
    sightings.push(sightingOf(object, live?.metadata, client.now()));
    const wanted = asInstalled(rendered, object, name);
    const subject = { client, object, live: live ?? wanted, signal };
    const base = { address, type: "helm_release", object, release: rollback };
    const evidence = "the release's manifest has it, and the cluster does not";
    if (live) drafts.push(...(await compare(subject, wanted, context.causes)).map((draft) => ({ ...base, ...draft })));
    else drafts.push({ ...base, path: "", cause: "deleted", evidence, repair: { subject } });
  }
  return { drafts, sightings };
}

async function compare(
  subject: Subject,
  wanted: KubeObject,
  causes: Causes,
): Promise<Omit<Draft, "address" | "type">[]> {
  const { live } = subject;
  const changed = declaredDifferences(wanted, live, []);
  const undeclared = (steps: Step[]): boolean =>
    isAbsent(counterpart({ steps, wanted: undefined }, live, wanted)) &&
    !isHollow(valueAt(live, steps)) &&
    !BOOKKEEPING.test(String(steps.at(-1))) &&
    !changed.some((field) => steps.every((step, depth) => field.steps[depth] === step));
  const added = (live.metadata.managedFields ?? [])
    .filter(({ manager = "", subresource }) => subresource !== "status" && causes.isPerson(manager))
    .flatMap(({ fieldsV1 }) => ownedFields(fieldsV1, live, undeclared));
  const distinct = new Map(added.map((steps) => [JSON.stringify(steps), { steps, wanted: undefined }]));
  const fields = [...changed, ...distinct.values()];
  const verdicts = await causes.of(subject, fields);
  return fields.flatMap((field, at) => {
    const verdict = verdicts[at];
    // No plan shows what the server itself defaults, drops or respells, so there is nothing to settle.
    if (!verdict || verdict.actor === API_SERVER || verdict.cause === "normalized") return [];
    const spelled = spellField(field, live);
    const values = { wanted: field.wanted, found: valueAt(live, field.steps) };
    return [{ ...verdict, ...values, path: spelled.slice(1), field: spelled, repair: { subject, field } }];
  });
}

/** The fields that the manifest declares and the object does not have. What the server adds is no difference. */
function declaredDifferences(wanted: unknown, found: unknown, steps: Step[]): Field[] {
  if (isHollow(wanted) || wanted === "" || (isZero(wanted) && isAbsent(found))) return [];
  if (isObject(wanted)) {
    return Object.entries(wanted).flatMap(([key, item]) =>
      declaredDifferences(item, valueAt(found, [key]), [...steps, key]),
    );
  }
  if (Array.isArray(wanted) && wanted.every(isObject) && Array.isArray(found)) {
    const matches = (candidate: unknown, element: unknown): boolean =>
      declaredDifferences(element, candidate, []).length === 0;
    return pairElements(wanted, found, matches).flatMap((partner, at) =>
      partner === undefined
        ? [{ steps: [...steps, APPEND], wanted: wanted[at] }]
        : declaredDifferences(wanted[at], found[partner], [...steps, partner]),
    );
  }
  return includes(found, wanted) || (steps[0] === "spec" && sameAmount(wanted, found)) ? [] : [{ steps, wanted }];
}

/** A rendered object as the server holds it after Helm has installed it. */
function asInstalled(rendered: KubeObject, { kind, namespace }: ObjectRef, release: ReleaseName): KubeObject {
  const { status: _status, stringData, metadata, ...content } = rendered;
  const labels = { ...metadata.labels, "app.kubernetes.io/managed-by": "Helm" };
  const owner = { "meta.helm.sh/release-name": release.name, "meta.helm.sh/release-namespace": release.namespace };
  const installed = {
    ...content,
    metadata: { ...metadata, namespace, labels, annotations: { ...metadata.annotations, ...owner } },
  };
  if (kind !== "Secret") return installed;
  const encoded = Object.entries(stringData ?? {}).map(([key, value]) => [key, base64(String(value))]);
  return { ...installed, data: { ...(content.data as object), ...Object.fromEntries(encoded) } };
}
