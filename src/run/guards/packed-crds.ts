/** Finds the CRDs that an upgrade leaves old, in a remote chart, an archive or a subchart. Only a rendering shows those. */
import { join, relative } from "node:path";
import { unlessBug } from "../../base/errors.ts";
import { maskUrls } from "../../base/secrets.ts";
import { shellCommand, some } from "../../base/words.ts";
import { accountsFor } from "../../drift/diagnose/helm-drift.ts";
import type { Plan } from "../../engine/formats/plan.ts";
import type { PlannedRelease } from "../../guard/release.ts";
import type { KubeClient } from "../../kube/client.ts";
import type { Objection } from "../../ledger/records.ts";
import type { Clusters } from "../../provider/clusters.ts";
import { isSetByReference } from "../../provider/configured.ts";
import { hasUnstoredParts, localChartOf } from "../../provider/helm-chart.ts";
import { upgradeBase } from "../../provider/helm-history.ts";
import { type ChartObject, sameObjectIn } from "../../provider/helm-release.ts";
import { alike, textAt, valueAt } from "../../provider/values.ts";
import { changedInputs } from "../changes.ts";
import type { Run } from "../context.ts";
import { renderRelease } from "../live/release-changes.ts";
import { sourcePath } from "../source-path.ts";
import { objectsInPlan, storedCrds } from "./undeployable-edits.ts";

type Subject = PlannedRelease & { client: KubeClient; clusters: Clusters };

export async function judgePackedCrds(run: Run, plan: Plan, release: Subject): Promise<Objection[]> {
  const { address, change } = release.resource;
  const { before, after } = change;
  if (!before || !after || valueAt(after, ["skip_crds"]) === true) return [];
  const { working } = run.engineEnvironment.places();
  const local = localChartOf(after, working);
  if (local && !hasUnstoredParts(local)) return [];
  const inFleet = (file: string): string => sourcePath(run, working, relative(working, join(local?.path ?? "", file)));
  const { applied } = run.record;
  const packed = local && inFleet(local.form === "archive" ? "" : "charts");
  const isEdited =
    packed && applied && changedInputs(run.request.stack, applied).some((name) => `${name}/`.startsWith(`${packed}/`));
  const isAnother = ["version", "chart"].some((name) =>
    valueAt(change.after_unknown, [name]) === true
      ? isSetByReference(plan, release.resource, [name])
      : textAt(before, name) !== textAt(after, name),
  );
  if (!isEdited && !isAnother) return [];

  const old = await oldCrds(run, plan, release);
  if (old?.length === 0) return [];
  const what = old ? `has CRDs that the cluster lacks (${some(old)})` : "cannot be rendered, so it may have new CRDs";
  const chart = local
    ? [local.form === "archive" ? inFleet("") : join(inFleet("Chart.yaml"), "..")]
    : remoteChart(after);
  const command = `${shellCommand("helm", "show", "crds", ...chart)} | kubectl apply --server-side --force-conflicts -f -`;
  return [
    { guard: "chart", reason: `the chart of ${address} ${what}, and Helm never upgrades those`, commands: [command] },
  ];
}

/** Their names. `undefined` if the release has CRDs, and its new ones are not known. */
async function oldCrds(
  run: Run,
  plan: Plan,
  { resource, history, client, clusters }: Subject,
): Promise<string[] | undefined> {
  const [base, inPlan] = [upgradeBase(history), objectsInPlan(plan)];
  const stored = storedCrds(base);
  const rendered = await renderRelease(run, resource, base, clusters, { withCrds: true });
  if (!rendered) return stored.length > 0 ? undefined : [];
  const differing: ChartObject[] = [];
  for (const crd of rendered.filter(({ kind }) => kind === "CustomResourceDefinition")) {
    const { apiVersion, kind, metadata } = crd;
    if (
      inPlan.has(`${kind}/${metadata.name}`) ||
      alike(schemaOf(crd), schemaOf(sameObjectIn(stored, crd, history.name)))
    )
      continue;
    const isLacking = await client.get({ apiVersion, kind, name: metadata.name }, { signal: run.signal }).then(
      (live) => !accountsFor(schemaOf(crd), schemaOf(live)),
      (error: unknown) =>
        unlessBug(error) ??
        run.log.write(`${kind} ${metadata.name} cannot be read, and is not compared with its chart`),
    );
    if (isLacking) differing.push(crd);
  }
  // Helm does upgrade a CRD that is a template.
  const templated = differing.length > 0 ? ((await renderRelease(run, resource, base, clusters)) ?? []) : [];
  return differing.filter((crd) => !sameObjectIn(templated, crd, history.name)).map(({ metadata }) => metadata.name);
}

/** Its versions, without the descriptions, which are often reworded. Operators rewrite other parts, such as `conversion`. */
function schemaOf(crd: unknown): unknown {
  const isProse = (key: string, value: unknown): boolean => key === "description" && typeof value === "string";
  return JSON.parse(
    JSON.stringify({ versions: valueAt(crd, ["spec", "versions"]) }, (key, value) =>
      isProse(key, value) ? undefined : value,
    ),
  );
}

/** As the `helm` command names it. */
function remoteChart(values: unknown): string[] {
  const [chart = "", repository, version] = ["chart", "repository", "version"].map((name) => textAt(values, name));
  const named = repository?.startsWith("oci://")
    ? [`${repository.replace(/\/$/, "")}/${chart}`]
    : [chart, ...(repository ? ["--repo", repository] : [])];
  return [...named.map(maskUrls), ...(version ? ["--version", version] : [])];
}
