/** Reads the Helm releases of a plan from their clusters, and gathers the objections of the guards `release` and `chart`. */

import { UserError } from "../../base/errors.ts";
import { Causes } from "../../drift/diagnose/causes.ts";
import { compareRelease } from "../../drift/diagnose/helm-drift.ts";
import { leftoversUnder } from "../../drift/live/release-fates.ts";
import type { Plan, ResourceChange } from "../../engine/formats/plan.ts";
import {
  followsFailure,
  judgeKeptValues,
  judgeStatus,
  judgeUnrecorded,
  judgeWriteOnlyValues,
  objectToLeftovers,
  onlyRetries,
  type PlannedRelease,
  staysAsItIs,
} from "../../guard/release.ts";
import type { KubeClient } from "../../kube/client.ts";
import { KubeError } from "../../kube/errors.ts";
import { describeObject } from "../../kube/objects.ts";
import type { Objection } from "../../ledger/records.ts";
import type { Clusters } from "../../provider/clusters.ts";
import { upgradeBase } from "../../provider/helm-history.ts";
import { objectsIn } from "../../provider/helm-release.ts";
import type { Run } from "../context.ts";
import { renderRelease } from "../live/release-changes.ts";
import { historyOf, type PlanOfState } from "../live/release-history.ts";
import { clustersOf } from "../plan-site.ts";
import { isOwnRevision } from "../recovery/own-revision.ts";
import { judgeLocalChart } from "./local-chart.ts";
import { judgePackedCrds } from "./packed-crds.ts";
import { judgeUndeployableEdits } from "./undeployable-edits.ts";

interface FoundRelease extends PlannedRelease {
  client: KubeClient;
  clusters: Clusters;
}

export function releasesIn({ resource_changes = [] }: Plan): ResourceChange[] {
  return resource_changes.filter(
    ({ type, mode, deposed }) => type === "helm_release" && mode === "managed" && !deposed,
  );
}

export async function objectionsToReleases(run: Run, planned: PlanOfState): Promise<Objection[]> {
  const objections: Objection[] = [];
  await forEachRelease(run, planned, releasesIn(planned.plan), async (release) => {
    const objection = await objectionTo(run, release);
    const undeployable = await judgeUndeployableEdits(run, planned.plan, release);
    // A checksum would not deploy those.
    if (objection && !(objection.guard === "chart" && undeployable.length > 0)) objections.push(objection);
    objections.push(...(undeployable.length > 0 ? undeployable : await judgePackedCrds(run, planned.plan, release)));
  });
  return objections;
}

/** Passes over a release that does not exist, or that Holdfast has no way to read. */
export async function forEachRelease(
  run: Run,
  planned: PlanOfState,
  resources: ResourceChange[],
  visit: (release: FoundRelease) => Promise<void>,
): Promise<void> {
  if (resources.length === 0) return;
  const { request, signal, log } = run;
  const clusters = clustersOf(run, planned.plan);
  const find = async (resource: ResourceChange): Promise<FoundRelease | undefined> => {
    try {
      const { client } = await clusters.of(resource);
      const history = await historyOf(run, planned, resource, client);
      if (!history) return undefined;
      const ours = await isOwnRevision(run, resource, history);
      return { stack: request.stack.path, resource, history, ours, client, clusters };
    } catch (error) {
      // The plan has just read a release that it has, so a cluster that fails now is worth another run.
      const mayAnswerLater = error instanceof KubeError && error.status !== 403 && Boolean(resource.change.before);
      if (signal.aborted || !(error instanceof UserError) || mayAnswerLater) throw error;
      if (resource.change.before) log.write(`${resource.address} is not compared with its release: ${error.message}`);
      return undefined;
    }
  };
  for (const resource of resources) {
    const release = await find(resource);
    if (release) await visit(release);
  }
}

async function objectionTo(run: Run, release: FoundRelease): Promise<Objection | undefined> {
  const status = judgeStatus(release);
  // Only a preview still sees a release that a sync would repair.
  if (status) return "guard" in status ? status : undefined;
  if (staysAsItIs(release.resource)) return judgeUnrecorded(release) ?? judgeLocalChart(run, release);
  return (
    judgeKeptValues(release) ??
    judgeWriteOnlyValues(release) ??
    (followsFailure(release) ? judgeLeftovers(run, release) : undefined)
  );
}

/** An upgrade starts from the last revision that was deployed, so it knows nothing of what a failed one has added. */
async function judgeLeftovers(run: Run, release: FoundRelease): Promise<Objection | undefined> {
  const { resource, history, client, clusters } = release;
  const context = { client, causes: new Causes(run.request.settings.drift.manualManagers), signal: run.signal };
  const { differences } = await compareRelease(resource.address, history, context, { expiring: false });
  const failed = differences.filter(({ madeBy }) => madeBy?.status === "failed" && !madeBy.byHand);
  if (failed.length === 0) return undefined;
  const rendered = onlyRetries(release)
    ? objectsIn(history.applied)
    : await renderRelease(run, resource, upgradeBase(history), clusters);
  const leftovers = (rendered ? leftoversUnder(resource, history, rendered, failed) : []).map(
    ({ subject, part, finding }) => `${part === "extra" ? "" : `${finding.path} of `}${describeObject(subject.object)}`,
  );
  return leftovers.length > 0 ? objectToLeftovers(history, leftovers) : undefined;
}
