/** Finds the live changes inside Helm releases, of which a plan shows nothing. */
import { UserError } from "../../base/errors.ts";
import { compareRelease, nextRevisionStamp, otherRevision, upgradeTakenBack } from "../../drift/diagnose/helm-drift.ts";
import { repeatsAttempt } from "../../drift/live/applied-releases.ts";
import type { LastApply, LiveContext, RawLiveChange } from "../../drift/live/live-changes.ts";
import { fatesUnder, isLiveChange, replacesObjects } from "../../drift/live/release-fates.ts";
import type { ResourceChange } from "../../engine/formats/plan.ts";
import { servedBy } from "../../kube/discovery.ts";
import type { Clusters } from "../../provider/clusters.ts";
import { editedFiles, localChartOf } from "../../provider/helm-chart.ts";
import { type History, rewritesRelease, upgradeBase } from "../../provider/helm-history.ts";
import type { ChartObject, Release } from "../../provider/helm-release.ts";
import type { Run } from "../context.ts";
import { siteOf } from "../guards/collateral.ts";
import { historyOf, type PlanOfState } from "./release-history.ts";

type Extent = "planned" | "all";

type Context = LiveContext & PlanOfState;

export async function liveChangesInReleases(run: Run, context: Context, extent: Extent): Promise<RawLiveChange[]> {
  const changes: RawLiveChange[] = [];
  for (const resource of context.plan.resource_changes ?? []) {
    const { type, mode, change } = resource;
    if (type !== "helm_release" || mode !== "managed") continue;
    if (rewritesRelease(resource) || (extent === "all" && change.before))
      changes.push(...((await liveChangesInRelease(run, resource, context, extent).catch(context.causes.note)) ?? []));
  }
  return changes;
}

async function liveChangesInRelease(
  run: Run,
  resource: ResourceChange,
  context: Context,
  extent: Extent,
): Promise<RawLiveChange[]> {
  const { clusters, causes, signal, last } = context;
  const { address } = resource;
  const { client } = await clusters.of(resource);
  const history = await historyOf(run, context, resource, client);
  // An uninstall has taken the objects, and the `release` guard says so once.
  if (!history || history.latest.status.startsWith("uninstall")) return [];
  const replaces = rewritesRelease(resource) ? (replacesObjects(resource) ? "object" : "lists") : undefined;
  const { differences, stamps } = await compareRelease(
    address,
    history,
    { client, causes, signal, replaces },
    { expiring: extent === "planned" },
  );
  context.compared?.set(address, [...stamps, nextRevisionStamp(history)]);
  const live = differences.filter((difference) => isLiveChange(difference, history));
  const revision = history.latest.byHand ? otherRevision(address, history, differences) : [];
  if (!rewritesRelease(resource))
    return [...live.map(({ finding }) => finding), ...revision].map((finding) => ({ ...finding, fate: "left" }));

  // Rendering takes seconds, and what admission has written comes back whatever the chart says.
  const matters = live.some(({ finding }) => finding.cause !== "admission");
  const rendered = matters ? await renderRelease(run, resource, upgradeBase(history), clusters) : undefined;
  const retried = repeatsFailure(run, resource, history, last) ? upgradeTakenBack(address, history) : [];
  const fateOf = fatesUnder(resource, history, rendered);
  return [
    ...live.flatMap((difference) => {
      const { parts, ...fate } = fateOf(difference);
      const change = { ...difference.finding, ...fate };
      const isRoutine = change.cause === "controller" && change.wanted === undefined && change.fate === "left";
      return isRoutine ? [] : (parts?.map((part) => ({ ...change, part })) ?? [change]);
    }),
    ...retried.map((finding): RawLiveChange => ({ ...finding, fate: "undone" })),
    // A revision that changed no object has nothing to undo. Of one that cannot be compared, that is not known.
    ...revision.map((finding): RawLiveChange => ({ ...finding, fate: history.lost === undefined ? "left" : "undone" })),
  ];
}

/** Whether git still asks for the very upgrade that failed. A commit that changes the release is taken for its fix. */
function repeatsFailure(
  run: Run,
  resource: ResourceChange,
  history: History,
  { baseline, hasher }: LastApply,
): boolean {
  const { takenBack: failed } = history;
  if (!failed || !repeatsAttempt(resource, baseline.releases, hasher)) return false;
  const { after } = resource.change;
  const chart = localChartOf(after, run.engineEnvironment.places().working);
  return !chart || editedFiles(chart, { ...history, applied: failed, latest: failed }, after).length === 0;
}

/** What an upgrade from `current` would install. Where that cannot be known, the run's log says why. */
export async function renderRelease(
  run: Run,
  resource: ResourceChange,
  current: Release,
  clusters: Clusters,
  options: { withCrds?: boolean } = {},
): Promise<ChartObject[] | undefined> {
  const { renderUpgrade } = await import("../../provider/helm-template.ts");
  try {
    const { client } = await clusters.of(resource);
    const target = { client, served: await servedBy(client, run.signal), provider: clusters.argumentsOf(resource) };
    return await renderUpgrade(resource, current, { ...target, ...options }, siteOf(run));
  } catch (error) {
    if (run.signal.aborted || !(error instanceof UserError)) throw error;
    run.log.write(`the chart of ${resource.address} cannot be rendered: ${error.message}`);
    return undefined;
  }
}
