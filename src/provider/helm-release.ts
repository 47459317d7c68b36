import { gunzipSync, gzipSync } from "node:zlib";
import { z } from "zod";
import { UserError } from "../base/errors.ts";
import { isObject } from "../base/json.ts";
import type { KubeClient } from "../kube/client.ts";
import { groupOf, type Kind, type KubeObject, type ObjectMeta, type ObjectRef } from "../kube/objects.ts";
import { ownersOf } from "./fields.ts";
import { parseGoYaml } from "./go-yaml.ts";
import { textAt, withValue } from "./values.ts";

const LARGEST_RELEASE = 64 << 20;
/** Helm stores each revision in a Secret, or with another `HELM_DRIVER` in a ConfigMap. */
const STORAGE_KINDS = ["Secret", "ConfigMap"];
const PROVIDER_MANAGER = /^terraform-provider-helm/;

const filesSchema = z.array(z.object({ name: z.string().default(""), data: z.string().nullish() })).nullish();

const releaseSchema = z.object({
  version: z.number(),
  manifest: z.string().default(""),
  config: z.unknown().optional(),
  chart: z
    .object({
      metadata: z.unknown().optional(),
      values: z.unknown().optional(),
      templates: filesSchema,
      files: filesSchema,
    })
    .nullish(),
  hooks: z.array(z.object({ events: z.array(z.string()).nullish() })).nullish(),
  info: z.object({ status: z.string() }),
});

export interface ReleaseName {
  namespace: string;
  name: string;
}

/** What is known of one revision of a release without reading its content. */
export interface Revision {
  revision: number;
  /** `deployed`, `superseded`, `failed`, `pending-install`, `pending-upgrade`… */
  status: string;
  /** The field manager that made it, unless that was the Helm provider. */
  byHand: string | undefined;
  /** The object that holds it. */
  storage: { object: ObjectRef; metadata: ObjectMeta };
}

export interface Release extends Revision {
  /** The rendered chart, without its hooks. It may hold secrets. */
  manifest: string;
  /** The chart's defaults, and what was given over them. They may hold secrets. */
  values: { chart: unknown; given: unknown };
  /** The text of the chart's own templates. Helm does not store those of its subcharts. */
  templates: string[];
  /** The chart's `Chart.yaml`, and by name its templates and other files, in base64. */
  chart: { metadata: unknown; files: Map<string, string> };
  /** For each hook, the events that it runs on. */
  hooks: string[][];
}

export type ChartObject = KubeObject & Kind;

/** The release of a `helm_release`, if the plan knows its name. Its `import` id is `namespace/name`. */
export function releaseNameOf(type: string, values: unknown): ReleaseName | undefined {
  const name = textAt(values, "name");
  const namespace = textAt(values, "namespace");
  return type === "helm_release" && name && namespace ? { namespace, name } : undefined;
}

/** The latest revision of a release, of any status unless one is given. `undefined` if it has none. */
export async function readRelease(
  client: KubeClient,
  name: ReleaseName,
  signal?: AbortSignal,
  status?: string,
): Promise<Release | undefined> {
  const latest = (await listRevisions(client, name, signal)).find((one) => !status || one.status === status);
  return latest && readRevision(client, latest, signal);
}

/** The latest first. It reads metadata only. */
export async function listRevisions(
  client: KubeClient,
  { namespace, name }: ReleaseName,
  signal?: AbortSignal,
): Promise<Revision[]> {
  const search = { namespace, labelSelector: `owner=helm,name=${name}`, metadataOnly: true, signal };
  for (const kind of STORAGE_KINDS) {
    const { items } = await client.list({ apiVersion: "v1", kind }, search);
    const revisions = items.map(({ metadata }) =>
      revisionIn({ apiVersion: "v1", kind, namespace, name: metadata.name }, metadata),
    );
    if (revisions.length > 0) return revisions.sort((a, b) => b.revision - a.revision);
  }
  return [];
}

/** `undefined` if it has been deleted since it was listed. */
export async function readRevision(
  client: KubeClient,
  { storage: { object } }: Revision,
  signal?: AbortSignal,
): Promise<Release | undefined> {
  const stored = await client.get(object, { signal });
  return stored && decode(object, stored);
}

/** Ends a pending revision as Helm ends one that fails. The write is refused if the revision has changed since it was read. */
export async function markFailed(
  client: KubeClient,
  { storage: { object, metadata } }: Revision,
  description: string,
  signal: AbortSignal,
): Promise<void> {
  const stored = await client.get(object, { signal });
  if (!stored) return;
  const content = unpack(object, stored) as { info: object };
  const failed = { ...content, info: { ...content.info, status: "failed", description } };
  const packed = gzipSync(JSON.stringify(failed)).toString("base64");
  const patch = {
    metadata: { resourceVersion: metadata.resourceVersion, labels: { status: "failed" } },
    data: { release: object.kind === "Secret" ? Buffer.from(packed).toString("base64") : packed },
  };
  await client.patch(object, "merge", patch, { signal });
}

/** Later writes change a revision's status, so its maker is whoever owns the label that never changes. */
function revisionIn(object: ObjectRef, metadata: ObjectMeta): Revision {
  const { version, status = "unknown" } = metadata.labels ?? {};
  const maker = ownersOf({ metadata }, ["metadata", "labels", "version"])[0]?.manager;
  const byHand = maker === undefined || PROVIDER_MANAGER.test(maker) ? undefined : maker;
  return { revision: Number(version), status, byHand, storage: { object, metadata } };
}

function decode(object: ObjectRef, stored: KubeObject): Release {
  try {
    const { version, manifest, info, chart, config, hooks } = releaseSchema.parse(unpack(object, stored));
    const templates = chart?.templates ?? [];
    const files = new Map([...templates, ...(chart?.files ?? [])].map(({ name, data }) => [name, data ?? ""]));
    return {
      ...revisionIn(object, stored.metadata),
      revision: version,
      status: info.status,
      manifest,
      values: { chart: chart?.values, given: config },
      templates: templates.map(({ data }) => Buffer.from(data ?? "", "base64").toString()),
      chart: { metadata: chart?.metadata, files },
      hooks: hooks?.map(({ events }) => events ?? []) ?? [],
    };
  } catch {
    throw new UserError(
      `${object.kind} ${object.namespace}/${object.name} does not hold a Helm release that can be read`,
    );
  }
}

function unpack({ kind }: ObjectRef, stored: KubeObject): unknown {
  const data = textAt(stored, "data", "release") ?? "";
  const packed = Buffer.from(kind === "Secret" ? Buffer.from(data, "base64").toString() : data, "base64");
  return JSON.parse(gunzipSync(packed, { maxOutputLength: LARGEST_RELEASE }).toString());
}

/** The objects of a release's manifest. An empty `namespace` is left out. */
export function objectsIn({ manifest, storage }: Pick<Release, "manifest"> & Partial<Release>): ChartObject[] {
  const flatten = (value: unknown): unknown[] =>
    isObject(value) && Array.isArray(value.items) && textAt(value, "kind")?.endsWith("List")
      ? value.items.flatMap(flatten)
      : [value];
  return parseGoYaml(manifest, `the manifest in ${storage?.object.name ?? "a chart"}`)
    .flatMap(flatten)
    .map((value) => withValue(value, ["metadata", "namespace"], textAt(value, "metadata", "namespace")))
    .filter((value): value is ChartObject =>
      Boolean(textAt(value, "apiVersion") && textAt(value, "kind") && textAt(value, "metadata", "name")),
    );
}

/** What another manifest has for this object. One that names no namespace is in the release's. */
export function sameObjectIn(
  objects: readonly ChartObject[],
  one: ChartObject,
  release: ReleaseName,
): ChartObject | undefined {
  const namespaceOf = ({ metadata }: ChartObject): string => metadata.namespace || release.namespace;
  return objects.find(
    (other) =>
      other.metadata.name === one.metadata.name &&
      other.kind === one.kind &&
      groupOf(other) === groupOf(one) &&
      namespaceOf(other) === namespaceOf(one),
  );
}
