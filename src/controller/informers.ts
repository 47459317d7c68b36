/** Watches the cluster, and queues the objects that a change affects. It caches names, never an object's content. */
import { digest } from "../base/digest.ts";
import type { KubeClient } from "../kube/client.ts";
import { CONFIG_MAP, SECRET } from "../kube/kinds.ts";
import { describeObject, type HasMetadata, type Kind } from "../kube/objects.ts";
import { watch } from "../kube/watch.ts";
import { CHECKPOINT_ANNOTATION } from "./api/checkpoint.ts";
import { type FluxSource, GIT_REPOSITORY } from "./api/git-repository.ts";
import { isOfBranchPlanner, keyOf, type RawTerraform, REQUESTED_AT, splitKey, TERRAFORM } from "./api/terraform.ts";
import type { Neighbour, Neighbours } from "./context.ts";
import { inputSelectors, refTo } from "./module/references.ts";
import { dependenciesOf } from "./reconcile/dependencies.ts";
import { SOURCE_KINDS, sourceRefOf } from "./source/content.ts";

/** What is kept of a Terraform object. */
interface Summary extends HasMetadata, Neighbour {
  /** The objects whose changes concern it, as `describeObject` names them. */
  watches: string[];
  dependencies: string[];
  ready: string;
  suspended: boolean;
  hasActiveRun: boolean;
}

interface SourceSummary extends HasMetadata {
  /** A hash of the artifact and any failure. When it changes, the Terraform objects that use the source are queued. */
  artifactHash: string;
  /** A hash of the generation and the reconcile request. When it changes, a GitRepository is queued for fetching. */
  requestHash: string;
}

interface InformerOptions {
  client: KubeClient;
  namespace: string | undefined;
  signal: AbortSignal;
  /** `resumes` is set when an object is first seen and already has an active run. */
  wake(key: string, resumes?: boolean): void;
  wakeGitRepository(key: string): void;
  onError(kind: string, error: Error): void;
}

export class Informers {
  readonly objects = new Map<string, Summary>();
  /** Whether the Terraform objects have been listed, and their watch is up. */
  synced = false;
  readonly #options: InformerOptions;
  readonly #watchers = new Map<string, Set<string>>();

  constructor(options: InformerOptions) {
    this.#options = options;
  }

  /** Resolves when the signal aborts. */
  async run(): Promise<void> {
    await Promise.all([
      this.#followObjects(),
      ...SOURCE_KINDS.map((kind) => this.#followSources(kind)),
      ...[SECRET, CONFIG_MAP].map((kind) => this.#followData(kind)),
    ]);
  }

  neighboursOf(key: string): Neighbours {
    const { namespace, name } = splitKey(key);
    const others = [...this.objects.values()].filter(
      ({ metadata }) => metadata.namespace === namespace && metadata.name !== name,
    );
    return new Map(others.map((other) => [other.metadata.name, other]));
  }

  #followObjects(): Promise<void> {
    return this.#follow(TERRAFORM, summarize, this.objects, (key, now, before) => {
      for (const name of before?.watches ?? []) {
        if (this.#watchers.get(name)?.delete(key) && this.#watchers.get(name)?.size === 0) this.#watchers.delete(name);
      }
      for (const name of now?.watches ?? []) this.#watchers.set(name, (this.#watchers.get(name) ?? new Set()).add(key));
      this.#options.wake(key, !before && now?.hasActiveRun);
      this.#wakeWatchers(TERRAFORM, key);
      if (now?.lastApply !== before?.lastApply) this.#wakeWatchers(TERRAFORM, anyBeside(key));
    });
  }

  #followSources(kind: Kind): Promise<void> {
    return this.#follow(kind, summarizeSource, new Map(), (key, now, before) => {
      if (now?.artifactHash !== before?.artifactHash) this.#wakeWatchers(kind, key);
      if (kind === GIT_REPOSITORY && now?.requestHash !== before?.requestHash) this.#options.wakeGitRepository(key);
    });
  }

  async #followData(kind: Kind): Promise<void> {
    const { client, namespace, signal, onError } = this.#options;
    // A relist only means that events may have been missed: it wakes every watcher, so its items are not kept.
    const nothing = { metadata: { name: "" } };
    const trim = (item: HasMetadata): HasMetadata =>
      this.#watchers.has(nameOf(kind, keyOf(item))) ? nameOnly(item) : nothing;
    for await (const event of watch(client, kind, { namespace, signal, metadataOnly: true, trim })) {
      if (event.type === "error") onError(kind.kind, event.error);
      else if (event.type !== "listed") this.#wakeWatchers(kind, keyOf(event.object));
      else for (const [name, keys] of this.#watchers) if (name.startsWith(`${kind.kind} `)) this.#wakeAll(keys);
    }
  }

  async #follow<Raw, Kept extends HasMetadata>(
    kind: Kind,
    summary: (item: Raw) => Kept,
    known: Map<string, Kept>,
    changed: (key: string, now: Kept | undefined, before: Kept | undefined) => void,
  ): Promise<void> {
    const { client, namespace, signal, onError } = this.#options;
    const update = (key: string, now: Kept | undefined): void => {
      const before = known.get(key);
      if (now) known.set(key, now);
      else known.delete(key);
      changed(key, now, before);
    };
    const trim = (item: unknown): Kept => summary(item as Raw);
    for await (const event of watch<Kept>(client, kind, { namespace, signal, trim, pageSize: 100 })) {
      if (kind === TERRAFORM) this.synced = event.type !== "error";
      if (event.type === "error") onError(kind.kind, event.error);
      else if (event.type !== "listed")
        update(keyOf(event.object), event.type === "deleted" ? undefined : event.object);
      else {
        const listed = new Map(event.items.map((item) => [keyOf(item), item]));
        for (const key of new Set([...known.keys(), ...listed.keys()])) update(key, listed.get(key));
      }
    }
  }

  #wakeWatchers(kind: Kind, key: string): void {
    this.#wakeAll(this.#watchers.get(nameOf(kind, key)) ?? []);
  }

  #wakeAll(keys: Iterable<string>): void {
    for (const key of keys) this.#options.wake(key);
  }
}

function summarize(object: RawTerraform): Summary {
  const { metadata, spec, status } = object;
  const outputs = spec?.writeOutputsToSecret ? [{ kind: "Secret" as const, name: spec.writeOutputsToSecret.name }] : [];
  const data = [...inputSelectors(object), ...outputs].map((selector) => refTo(selector, metadata.namespace));
  const dependencies = dependenciesOf(object);
  const checkpoint = metadata.annotations?.[CHECKPOINT_ANNOTATION] ?? "";
  const rivals = checkpoint.includes('"rivals":') ? [anyBeside(keyOf(object))] : [];
  const apply = status?.conditions?.find(({ type }) => type === "Apply");
  return {
    metadata: { ...nameOnly(object).metadata, finalizers: metadata.finalizers },
    watches: [
      ...[sourceRefOf(object), ...data].map(describeObject),
      ...[...dependencies, ...rivals].map((key) => nameOf(TERRAFORM, key)),
    ],
    dependencies,
    ready: status?.conditions?.find(({ type }) => type === "Ready")?.status ?? "Unknown",
    suspended: spec?.suspend === true,
    hasActiveRun: checkpoint.includes('"flight":'),
    keepsResources: !metadata.deletionTimestamp && !spec?.destroy && !isOfBranchPlanner(object),
    isApplying: apply?.status === "Unknown",
    lastApply: digest([metadata.uid, apply, status?.lastAppliedRevision]).slice(0, 12),
  };
}

/** The key that is watched for the applies and deletions of a whole namespace. */
function anyBeside(key: string): string {
  return `${splitKey(key).namespace}/*`;
}

function summarizeSource(source: FluxSource): SourceSummary {
  const { uid, generation, annotations } = source.metadata;
  const ready = source.status?.conditions?.find(({ type }) => type === "Ready");
  return {
    ...nameOnly(source),
    artifactHash: digest([uid, source.status?.artifact, ready?.status === "False" && ready.message]),
    requestHash: digest([uid, generation, annotations?.[REQUESTED_AT]]),
  };
}

function nameOnly({ metadata: { namespace, name } }: HasMetadata): HasMetadata {
  return { metadata: { namespace, name } };
}

function nameOf(kind: Kind, key: string): string {
  return describeObject({ ...kind, ...splitKey(key) });
}
