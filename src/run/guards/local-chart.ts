/** Finds an edit of a local chart that the plan does not deploy. */
import { objectToEditedChart, objectToEditedDependency, type PlannedRelease } from "../../guard/release.ts";
import { describeObject } from "../../kube/objects.ts";
import type { Objection } from "../../ledger/records.ts";
import type { Clusters } from "../../provider/clusters.ts";
import {
  differsSteadily,
  editedFiles,
  hasChecksum,
  hasUnstoredParts,
  localChartOf,
  pathsToSkip,
} from "../../provider/helm-chart.ts";
import { kindsTiedToInstall } from "../../provider/helm-first-install.ts";
import { type ChartObject, objectsIn, sameObjectIn } from "../../provider/helm-release.ts";
import { localDependencies } from "../../provider/helm-subcharts.ts";
import { valueAt } from "../../provider/values.ts";
import { changedInputs } from "../changes.ts";
import type { Run } from "../context.ts";
import { renderRelease } from "../live/release-changes.ts";

type Subject = PlannedRelease & { clusters: Clusters };

const CODE = /\.(tf|tofu|hcl|tfvars)$/;

export async function judgeLocalChart(run: Run, release: Subject): Promise<Objection | undefined> {
  const { address, change } = release.resource;
  const chart = localChartOf(change.after, run.engineEnvironment.places().working);
  if (!chart) return undefined;
  let edited = editedFiles(chart, release.history, change.after);
  // A checksum leaves out what the provider packs, and what that is packed from.
  const packs = valueAt(change.after, ["dependency_update"]) === true && localDependencies(chart.path).length > 0;
  const mayHideEdits = edited.length === 0 && hasUnstoredParts(chart) && (packs || !hasChecksum(change.after));
  if (mayHideEdits && mayBeEdited(run)) edited = await editedObjects(run, release);
  if (edited.length === 0) return undefined;
  if (mayHideEdits && packs) return objectToEditedDependency(address, edited);
  const { form, inRepository } = chart;
  const skip = form === "directory" ? pathsToSkip(chart, change.after) : [];
  return objectToEditedChart({ address, name: "description", form, inRepository, skip }, edited);
}

/** Rendering takes seconds, so it is spared where only the stack's own code has changed. */
export function mayBeEdited({ request: { stack }, record: { applied } }: Run): boolean {
  if (!applied) return true;
  if (applied.fingerprint === stack.fingerprint) return false;
  const changed = changedInputs(stack, applied);
  return changed.length === 0 || changed.some((name) => !CODE.test(name));
}

async function editedObjects(run: Run, { resource, history, clusters }: Subject): Promise<string[]> {
  const { name, applied } = history;
  const doubtful = kindsTiedToInstall(applied.templates);
  const stored = objectsIn(applied);
  const differing = (first: ChartObject[], second: ChartObject[]): string[] => {
    const objects = [...stored, ...first].filter((one) => {
      const [a, b, c] = [stored, first, second].map((manifest) => sameObjectIn(manifest, one, name));
      return !doubtful.has(one.kind) && differsSteadily(a, b, c);
    });
    return [
      ...new Set(
        objects.map(({ apiVersion, kind, metadata }) => describeObject({ apiVersion, kind, name: metadata.name })),
      ),
    ];
  };
  const first = await renderRelease(run, resource, applied, clusters);
  // With no ledger, nothing else suggests an edit.
  if (!first) return run.record.applied ? ["its files may have changed, and it cannot be rendered"] : [];
  if (differing(first, first).length === 0) return [];
  return differing(first, (await renderRelease(run, resource, applied, clusters)) ?? first);
}
