/** Finds the edits of a local chart that not even an upgrade would deploy. */
import { join, relative } from "node:path";
import { unlessBug } from "../../base/errors.ts";
import { shellCommand, some } from "../../base/words.ts";
import { accountsFor } from "../../drift/diagnose/helm-drift.ts";
import type { Plan } from "../../engine/formats/plan.ts";
import type { PlannedRelease } from "../../guard/release.ts";
import type { KubeClient } from "../../kube/client.ts";
import type { Objection } from "../../ledger/records.ts";
import { ownersOf } from "../../provider/fields.ts";
import { firstGoDocument } from "../../provider/go-yaml.ts";
import { givesValue, hasValue, pathsIn } from "../../provider/helm-arguments.ts";
import { filesOf, hasUnstoredParts, type LocalChart, localChartOf, textOf } from "../../provider/helm-chart.ts";
import { upgradeBase } from "../../provider/helm-history.ts";
import { type ChartObject, objectsIn, type Release, sameObjectIn } from "../../provider/helm-release.ts";
import { stalePackages } from "../../provider/helm-subcharts.ts";
import { identityOf } from "../../provider/identity.ts";
import { alike, valueAt } from "../../provider/values.ts";
import { changedInputs } from "../changes.ts";
import type { Run } from "../context.ts";
import { sourcePath } from "../source-path.ts";
import { mayBeEdited } from "./local-chart.ts";

const VERSIONS = ["spec", "versions"];

type Subject = PlannedRelease & { client: KubeClient };

export async function judgeUndeployableEdits(run: Run, plan: Plan, release: Subject): Promise<Objection[]> {
  const { address, change } = release.resource;
  const { working } = run.engineEnvironment.places();
  const chart = change.before ? localChartOf(change.after, working) : undefined;
  if (chart?.form !== "directory" || !mayBeEdited(run)) return [];
  const inFleet = (file: string): string => sourcePath(run, working, relative(working, join(chart.path, file)));
  const isSet = (name: string): boolean => valueAt(change.after, [name]) === true;
  const changed = run.record.applied ? changedInputs(run.request.stack, run.record.applied) : [];
  const isNew = (file: string): boolean => changed.includes(inFleet(file));
  const objections: Objection[] = [];

  const crds = isSet("skip_crds") ? [] : await undeployedCrds(run, plan, chart, release, isNew);
  if (crds.length > 0) {
    const reason = `the chart of ${address} has CRDs that the cluster lacks (${some(crds)}), and Helm never upgrades those`;
    const files = crds.flatMap((file) => ["-f", inFleet(file)]);
    const commands = [shellCommand("kubectl", "apply", "--server-side", "--force-conflicts", ...files)];
    objections.push({ guard: "chart", reason, commands });
  }
  const defaults = isSet("reuse_values") && !isSet("reset_values") ? ignoredDefaults(chart, release) : [];
  if (defaults.length > 0) {
    const reason = `the chart of ${address} has new defaults (${some(defaults)}), and reuse_values keeps the old ones: give them in the release's values, or take reuse_values out`;
    objections.push({ guard: "chart", reason });
  }
  const stale = isSet("dependency_update") ? await stalePackages(chart.path) : [];
  if (stale.length > 0) {
    const reason = `the chart of ${address} has an old package of ${some(stale)} in charts/: raise that dependency's version and the chart's, or pack it again`;
    const commands = [shellCommand("helm", "dependency", "update", join(inFleet("Chart.yaml"), ".."))];
    objections.push({ guard: "chart", reason, commands });
  }
  return objections;
}

/**
 * The files in `crds/` that were edited since the release was deployed, unless the cluster or the plan has the edit.
 * `isNew` tells those that have changed since the stack's last apply.
 */
async function undeployedCrds(
  run: Run,
  plan: Plan,
  { path }: LocalChart,
  release: Subject,
  isNew: (file: string) => boolean,
): Promise<string[]> {
  const { history, client } = release;
  const inPlan = objectsInPlan(plan);
  const isUndeployed = async (wanted: ChartObject, stored: ChartObject | undefined, file: string): Promise<boolean> => {
    const { apiVersion, kind, metadata, spec } = wanted;
    const isAsStored = alike(spec, stored?.spec);
    if ((isAsStored && !isNew(file)) || inPlan.has(`${kind}/${metadata.name}`)) return false;
    const live = await client.get({ apiVersion, kind, name: metadata.name }, { signal: run.signal }).catch(unlessBug);
    // The release does not know of an earlier edit that kubectl has applied, and that this one may take back.
    const isByHand = live && ownersOf(live, VERSIONS).some(({ manager }) => manager?.startsWith("kubectl"));
    if (isByHand && isNew(file) && !accountsFor({ versions: valueAt(live, VERSIONS) }, spec)) return true;
    if (isAsStored && !isByHand) return false;
    const keepsRemoved = accountsFor(stored?.spec, live?.spec) && stored && !accountsFor(stored.spec, spec);
    return !accountsFor(spec, live?.spec) || keepsRemoved === true;
  };
  const stored = storedCrds(upgradeBase(history));
  const files = new Set<string>();
  for (const file of filesOf(path).filter(isCrd))
    for (const wanted of objectsOf(textOf(path, file)))
      if (await isUndeployed(wanted, sameObjectIn(stored, wanted, history.name), file)) files.add(file);
  return [...files];
}

/** As `Kind/name`. */
export function objectsInPlan({ resource_changes = [] }: Plan): Set<string> {
  const objects = resource_changes.flatMap(({ type, change }) => identityOf(type, change.after)?.object ?? []);
  return new Set(objects.map(({ kind, name }) => `${kind}/${name}`));
}

/** Those in the chart's own `crds/`. Helm does not store a subchart's. */
export function storedCrds({ chart }: Release): ChartObject[] {
  return [...chart.files].flatMap(([file, data]) =>
    isCrd(file) ? objectsOf(Buffer.from(data, "base64").toString()) : [],
  );
}

function isCrd(file: string): boolean {
  return /^crds\/.*\.(ya?ml|json)$/.test(file);
}

/** Only an install reads these files, so one that is not YAML stops no upgrade. */
function objectsOf(manifest: string): ChartObject[] {
  try {
    return objectsIn({ manifest });
  } catch (error) {
    return unlessBug(error) ?? [];
  }
}

/** The defaults that differ from those which the release carries along, and that no value is given over. */
function ignoredDefaults(chart: LocalChart, { resource, history }: Subject): string[] {
  const { chart: kept, given } = upgradeBase(history).values;
  const defaults = firstGoDocument(textOf(chart.path, "values.yaml"));
  const gives = givesValue(resource.change.after);
  // Helm stores the defaults of subcharts among the chart's own.
  const paths = [...pathsIn(defaults), ...(hasUnstoredParts(chart) ? [] : pathsIn(kept))];
  const differing = paths
    .filter((path) => !alike(valueAt(defaults, path), valueAt(kept, path)))
    .filter((path) => !gives(path) && !hasValue(given ?? {}, path));
  return [...new Set(differing.map((path) => path.join(".")))];
}
