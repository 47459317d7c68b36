/** Plans a stack for `fix`, which judges its edits by what the plan shows. Nothing is locked, applied or recorded. */

import { unlessBug } from "../base/errors.ts";
import { failingApplies } from "../drift/conflicts/failing-applies.ts";
import { overwrittenMetadata } from "../drift/conflicts/overwritten-metadata.ts";
import { isKeepable } from "../drift/keepable.ts";
import type { RawLiveChange } from "../drift/live/live-changes.ts";
import type { Plan, ResourceChange } from "../engine/formats/plan.ts";
import { installedModules } from "../engine/installed-modules.ts";
import { variablesIn } from "../engine/variable-flags.ts";
import type { Clusters } from "../provider/clusters.ts";
import { allModules } from "../provider/configuration.ts";
import { overlay } from "../provider/helm-arguments.ts";
import { localChartOf, subchartDefaults } from "../provider/helm-chart.ts";
import { objectsIn, readRelease, releaseNameOf } from "../provider/helm-release.ts";
import type { Chart, Observation } from "../rules/proof/observation.ts";
import { fieldsMoved } from "../rules/proof/rendered.ts";
import type { Run } from "./context.ts";
import { mockedInputs } from "./guards/mock-outputs.ts";
import { findLiveChanges } from "./live/live-changes.ts";
import { renderRelease } from "./live/release-changes.ts";
import { clustersOf } from "./plan-site.ts";
import type { RunEnvironment, RunRequest } from "./request.ts";
import { runStack } from "./run-stack.ts";
import { init } from "./steps/init.ts";
import { type Planned, plan } from "./steps/plan.ts";

export interface Questions {
  /** Look for live changes, and render each Helm release that has one. */
  live?: boolean;
  /** The addresses of the Helm releases to render. */
  charts?: readonly string[];
  /** The addresses of the manifests whose apply is to be tried as a dry run. */
  applies?: readonly string[];
}

/** A string says why the stack could not be planned. It has no secret in it. */
export async function observeStack(
  request: RunRequest,
  environment: RunEnvironment,
  questions: Questions,
): Promise<Observation | string> {
  let observation: Observation | undefined;
  const ledger = { ...environment.ledger, putRun: async (): Promise<void> => {} };
  const { record, failure } = await runStack(request, { ...environment, ledger }, async (run) => {
    await init(run);
    const planned = await plan(run, { readEmpty: true });
    const mocked = await mockedInputs(run, planned.saved);
    if (mocked.length > 0) return { outcome: "blocked", reasons: mocked };
    observation = await answer(run, planned, questions);
    return { outcome: planned.saved.changes ? "planned" : "unchanged", reasons: [], plan: planned.summary };
  });
  return observation && !failure ? observation : record.reasons.join("; ");
}

async function answer(run: Run, planned: Planned, questions: Questions): Promise<Observation> {
  const { signal, log, engineEnvironment } = run;
  const clusters = clustersOf(run, planned.plan);
  const live = questions.live ? await everyLiveChange(run, planned, clusters) : [];
  const changed = live.filter((change) => change.release && change.field && isKeepable(change));
  const releases = questions.charts ?? changed.map(({ address }) => address);
  const charts = new Map<string, Chart>();
  for (const release of among(planned.plan, releases)) {
    const chart = await chartOf(run, release, clusters, questions.live === true).catch(unlessBug);
    if (chart) charts.set(release.address, chart);
  }
  const failures = await failingApplies(among(planned.plan, questions.applies ?? []), clusters, signal);
  const fromEnvironment = variablesIn(engineEnvironment.env);
  const all = allModules(clusters.root, installedModules(engineEnvironment.places()));
  const modules = new Map(
    all.map(({ calls, files }) => [calls.join("."), files.map(({ filename, text }) => ({ filename, text }))]),
  );
  return { plan: planned.plan, modules, live, charts, failures, secrets: log.secrets, fromEnvironment };
}

async function everyLiveChange(run: Run, planned: Planned, clusters: Clusters): Promise<RawLiveChange[]> {
  const { changes } = await findLiveChanges(run, planned, "all");
  const latent = await overwrittenMetadata(planned.plan, clusters, run.signal);
  const isNew = ({ address, path }: RawLiveChange): boolean =>
    !changes.some((other) => other.address === address && other.path === path);
  return [...changes, ...latent.filter(isNew)];
}

function among({ resource_changes = [] }: Plan, addresses: readonly string[]): ResourceChange[] {
  return resource_changes.filter(({ address }) => addresses.includes(address));
}

/** `isBasis` says that other renderings will be compared with this one. */
async function chartOf(
  run: Run,
  resource: ResourceChange,
  clusters: Clusters,
  isBasis: boolean,
): Promise<Chart | undefined> {
  const { client } = await clusters.of(resource);
  const name = releaseNameOf(resource.type, resource.change.before);
  const current = name && (await readRelease(client, name, run.signal));
  if (!current) return undefined;
  const render = (): Promise<object[] | undefined> => renderRelease(run, resource, current, clusters);
  const objects = await render();
  const mayBeRandom = isBasis && objects && fieldsMoved([objectsIn(current)], objects, []).length > 0;
  const local = localChartOf(resource.change.after, run.engineEnvironment.places().working);
  const defaults = overlay(local ? subchartDefaults(local.path) : {}, current.values.chart ?? {});
  return { defaults, given: current.values.given, objects, again: mayBeRandom ? await render() : undefined };
}
