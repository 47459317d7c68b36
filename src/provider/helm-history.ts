/**
 * Finds the revision of a release that its state describes, and what has come after it. The provider cannot tell: a
 * refresh takes the latest revision's number, and keeps the arguments of the last apply.
 */
import { canonicalJson } from "../base/digest.ts";
import { actionOf, type Plan, type ResourceChange } from "../engine/formats/plan.ts";
import type { KubeClient } from "../kube/client.ts";
import { contradicts } from "./helm-arguments.ts";
import {
  listRevisions,
  type Release,
  type ReleaseName,
  type Revision,
  readRevision,
  releaseNameOf,
} from "./helm-release.ts";
import { textAt, valueAt } from "./values.ts";

const MOST_READ = 5;
/** For the applied revision, where a refresh has stored the number of a later one. */
const UNNUMBERED = "an earlier revision";

export interface History {
  name: ReleaseName;
  latest: Release;
  /** What the state's arguments were last deployed as. */
  applied: Release;
  /** The revision in the state, if Helm no longer has it. Then `applied` is the one that is deployed. */
  lost: number | typeof UNNUMBERED | undefined;
  /** The revisions after `applied` that may have left something in the cluster, the latest first. */
  since: Release[];
  /** The provider's last revision, if that failed and a person has deployed another since. */
  takenBack?: Release | undefined;
}

/** `undefined` if the cluster has no such release. `remembered` is the applied revision, where the ledger knows it. */
export async function readHistory(
  client: KubeClient,
  resource: ResourceChange,
  plan: Plan,
  signal: AbortSignal | undefined,
  remembered?: number,
): Promise<History | undefined> {
  const { type, change } = resource;
  const name = releaseNameOf(type, change.before ?? change.after);
  const revisions = name ? await listRevisions(client, name, signal) : [];
  const stored = storedRevision(resource, plan);
  const chosen = chooseRevisions(revisions, stored && { ...stored, remembered });
  if (!name || !chosen) return undefined;
  const [applied, ...later] = await Promise.all(
    [chosen.applied, ...chosen.since].map((one) => readRevision(client, one, signal)),
  );
  const since = later.filter((one) => one !== undefined);
  const takenBack = chosen.takenBack && (await readRevision(client, chosen.takenBack, signal));
  if (!applied) return undefined;
  // With no ledger, only its values can show that the revision is not the one that the state's arguments made.
  const isDoubtful = stored && remembered === undefined && applied.status === "deployed" && since.length === 0;
  const isAnother = isDoubtful && contradicts(storedValues(resource, plan), applied);
  const lost = chosen.lost ?? (isAnother ? UNNUMBERED : undefined);
  return { name, latest: since[0] ?? applied, applied, lost, since, takenBack };
}

/** What the state had before the plan's refresh. `reinstalled`: its number is that of an earlier release of the name. */
export interface Stored {
  revision: number;
  reinstalled?: boolean;
  /** What it had after the last apply, before any refresh. */
  remembered?: number | undefined;
}

/** `revisions` has the latest first. */
export function chooseRevisions<One extends Omit<Revision, "storage">>(
  revisions: One[],
  inState: Stored | undefined,
): { applied: One; since: One[]; lost: number | undefined; takenBack: One | undefined } | undefined {
  // Where Helm has pruned the remembered revision, a later one of the provider's is the best there is.
  const stands = (one: One): boolean => one.revision === inState?.remembered;
  const isUsable = revisions.some(stands) || !revisions.some((one) => wasDeployed(one) && !one.byHand);
  const stored = inState?.remembered && isUsable ? { ...inState, revision: inState.remembered } : inState;
  const isKept = stored && !stored.reinstalled && revisions.some(({ revision }) => revision === stored.revision);
  const known = isKept ? revisions.filter(({ revision }) => revision <= stored.revision) : revisions;
  // A refresh may have stored the number of a revision that failed, or that a person made.
  const ours = isKept ? known.find((one) => wasDeployed(one) && !one.byHand) : undefined;
  const applied = ours ?? known.find(wasDeployed) ?? known[0];
  if (!applied) return undefined;
  const later = revisions.slice(0, revisions.indexOf(applied));
  const lastDeployed = later.findIndex(wasDeployed);
  const since = later.slice(0, lastDeployed < 0 ? undefined : lastDeployed + 1).slice(0, MOST_READ);
  const last = later.findIndex((one) => !one.byHand);
  const takenBack =
    later[last]?.status === "failed" && lastDeployed >= 0 && lastDeployed < last ? later[last] : undefined;
  return { applied, since, lost: isKept ? undefined : stored?.revision, takenBack };
}

/** Whether all of a revision's objects have been in the cluster. */
export function wasDeployed({ status }: Pick<Revision, "status">): boolean {
  return status !== "failed" && !status.startsWith("pending");
}

/** Whether no operation has begun on it and not ended, and it is not uninstalled. Helm upgrades no other. */
export function isSettled({ status }: Pick<Revision, "status">): boolean {
  return status === "deployed" || status === "failed" || status === "superseded";
}

/** The revision that an upgrade starts from. */
export function upgradeBase({ applied, since }: History): Release {
  return since.find(wasDeployed) ?? applied;
}

/** As after a rollback from one to the other. */
export function hasSameContent(a: Release, b: Release): boolean {
  const givenTo = ({ values, chart }: Release): string =>
    canonicalJson([values.given ?? {}, textAt(chart.metadata, "version")]);
  return a.manifest === b.manifest && givenTo(a) === givenTo(b);
}

/** Whether applying the plan has Helm write the objects of a release that exists. */
export function rewritesRelease(resource: ResourceChange): boolean {
  const action = actionOf(resource);
  if (action === "create") return valueAt(resource.change.after, ["upgrade_install"]) === true;
  return action === "update" || action === "replace";
}

/** A release's values as the state had them before the plan's refresh. */
export function storedValues({ address, change }: ResourceChange, { resource_drift }: Plan): unknown {
  return resource_drift?.find((one) => one.address === address)?.change.before ?? change.before;
}

/** Before version 3 of the provider, `metadata` is a list of one. */
export function metadataOf(values: unknown, key: string): unknown {
  return valueAt(values, ["metadata", key]) ?? valueAt(values, ["metadata", 0, key]);
}

function storedRevision(resource: ResourceChange, plan: Plan): Stored | undefined {
  const { change } = resource;
  if (!change.before) return undefined;
  const before = storedValues(resource, plan);
  const [revision, installed] = [metadataOf(before, "revision"), metadataOf(before, "first_deployed")];
  if (typeof revision !== "number") return undefined;
  return { revision, reinstalled: Boolean(installed) && installed !== metadataOf(change.before, "first_deployed") };
}
