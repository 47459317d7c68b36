import { randomBytes } from "node:crypto";
import { canonicalJson } from "../../base/digest.ts";
import { isObject } from "../../base/json.ts";
import type { KubeClient } from "../../kube/client.ts";
import { hasStatus, KubeError } from "../../kube/errors.ts";
import type { KubeObject, ObjectRef } from "../../kube/objects.ts";
import { counterpart, type Field, reverted } from "../../provider/fields.ts";
import { listAt, type Step, withValue } from "../../provider/values.ts";

/** Past this many fields, an object whose dry run is refused is not tried field by field. */
const MOST_SINGLE_TRIES = 20;
const JOB_LABELS = ["controller-uid", "job-name"].flatMap((name) => [name, `batch.kubernetes.io/${name}`]);

/** Values that the server allocates to one object, and would reject in a copy of it. */
const ALLOTTED: Record<string, Step[][]> = {
  Service: [
    ["spec", "clusterIP"],
    ["spec", "clusterIPs"],
    ["spec", "healthCheckNodePort"],
  ],
  Job: [
    ["spec", "selector"],
    ["spec", "manualSelector"],
    ...JOB_LABELS.map((label) => ["spec", "template", "metadata", "labels", label]),
  ],
};

export interface Subject {
  client: KubeClient;
  object: ObjectRef;
  live: KubeObject;
  signal: AbortSignal | undefined;
}

export type Operation = "UPDATE" | "CREATE";

/** What the server would store in a field if it were sent the wanted value, or the error that it answered with. */
export type DryRunResult = { stored: unknown } | { refused: KubeError };

/**
 * Dry-runs the object with all fields as git wants them, which is what an apply would send. Where that is invalid,
 * as with one immutable field among them, each is tried alone.
 */
export async function tryFields(
  subject: Subject,
  fields: readonly Field[],
  operation: Operation,
): Promise<DryRunResult[]> {
  if (fields.length === 0) return [];
  try {
    const result = await send(subject, reverted(subject.live, fields), operation);
    return fields.map((field) => ({ stored: counterpart(field, subject.live, result) }));
  } catch (error) {
    if (!(error instanceof KubeError)) throw error;
    const splits = fields.length > 1 && fields.length <= MOST_SINGLE_TRIES && hasStatus(error, 400, 422);
    if (!splits) return fields.map(() => ({ refused: error }));
    const trials: DryRunResult[] = [];
    for (const field of fields) trials.push(...(await tryFields(subject, [field], operation)));
    return trials;
  }
}

function send({ client, object, live, signal }: Subject, body: KubeObject, operation: Operation): Promise<KubeObject> {
  const options = { dryRun: true, signal };
  if (operation === "UPDATE") return client.patch(object, "merge", mergePatch(live, body), options);
  return client.create(object, twinOf(object, body), options);
}

/** The JSON merge patch that turns one value into the other. */
export function mergePatch(from: unknown, to: unknown): unknown {
  if (!isObject(from) || !isObject(to)) return to ?? null;
  const changed = Object.keys({ ...from, ...to }).filter((key) => canonicalJson(from[key]) !== canonicalJson(to[key]));
  return Object.fromEntries(changed.map((key) => [key, mergePatch(from[key], to[key])]));
}

/** The same object as it would be created under another name. The shortest limit on a name is a CronJob's 52. */
function twinOf({ kind }: ObjectRef, { metadata, status: _status, ...content }: KubeObject): KubeObject {
  const { namespace, labels, annotations } = metadata;
  const name = `${metadata.name.slice(0, 45).replace(/[.-]+$/, "")}-${randomBytes(3).toString("hex")}`;
  const ports = kind === "Service" ? listAt(content, "spec", "ports") : [];
  const allotted = [...(ALLOTTED[kind] ?? []), ...ports.map((_, at) => ["spec", "ports", at, "nodePort"])];
  const twin = { ...content, metadata: { name, namespace, labels, annotations } };
  return allotted.reduce<unknown>((body, steps) => withValue(body, steps, undefined), twin) as KubeObject;
}
