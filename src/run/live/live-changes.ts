/** Tells the changes that a commit asks for from those that undo what has changed outside git. */

import { Causes } from "../../drift/diagnose/causes.ts";
import { redactFinding } from "../../drift/finding.ts";
import { markReturned } from "../../drift/heal/plan.ts";
import { askedOf } from "../../drift/live/asked.ts";
import { isImported, liveChangesInImport } from "../../drift/live/imports.ts";
import { liveChangesInKubectl } from "../../drift/live/kubectl-changes.ts";
import { type LiveContext, liveChangesIn, type RawLiveChange } from "../../drift/live/live-changes.ts";
import { notAmong, unreadFieldsIn, unreadHandEdits } from "../../drift/live/unread-fields.ts";
import type { ResourceChange } from "../../engine/formats/plan.ts";
import { type LiveChange, MOST_FINDINGS, type ObjectStamp } from "../../ledger/drift-records.ts";
import { readVaultData } from "../../outside/vault-data.ts";
import type { Run } from "../context.ts";
import { clustersOf, planSiteOf } from "../plan-site.ts";
import { summarizePlan } from "../plan-summary.ts";
import { sourcePath } from "../source-path.ts";
import type { Planned } from "../steps/plan.ts";
import { lastApplyOf } from "./baseline.ts";
import { nameOtherStacks } from "./other-writers.ts";
import { liveChangesInReleases } from "./release-changes.ts";

interface Found {
  changes: RawLiveChange[];
  /** Why some causes could not be looked for. */
  notes: string[];
  compared?: Planned["compared"];
}

/** Gives the plan back with its live changes, and a summary that shows the two groups apart. */
export async function withLiveChanges(run: Run, planned: Planned): Promise<Planned> {
  const { request, record, log } = run;
  if (!planned.saved.changes || request.intent === "destroy") return planned;
  const { changes, notes, compared } = await findLiveChanges(run, planned, "planned");
  for (const note of notes) log.write(`not all causes of live changes could be looked for: ${note}`);
  if (changes.length === 0) return { ...planned, compared };

  const now = new Date();
  const redacted = changes.map((raw) => redactFinding(raw, log.secrets, now.toISOString()));
  const window = { now: now.getTime(), window: request.settings.drift.healWindow };
  const live = markReturned(redacted, record.drift?.healed, window, record.drift?.findings ?? [])
    .findings as LiveChange[];
  const asked = summarizePlan(askedOf(planned.plan, changes), log.secrets).changes;
  return { ...planned, live, compared, summary: { ...planned.summary, asked, live: live.slice(0, MOST_FINDINGS) } };
}

/** `planned` looks only at what the plan would write to. `all` also looks at what plans clean, such as a chart's objects. */
export async function findLiveChanges(
  run: Run,
  { plan, state }: Pick<Planned, "plan" | "state">,
  extent: "planned" | "all",
): Promise<Found> {
  const { request, signal } = run;
  if (!state) return { changes: [], notes: [] };
  const clusters = clustersOf(run, plan);
  const causes = new Causes(request.settings.drift.manualManagers);
  const compared = new Map<string, ObjectStamp[]>();
  const context = {
    ...{ plan, state, clusters, causes, signal, compared },
    locate: (file: string) => sourcePath(run, clusters.root.directory, file),
    last: await lastApplyOf(run, state),
    drifted: new Map(plan.resource_drift?.map((resource) => [resource.address, resource])),
    readSecret: (resource: ResourceChange) =>
      readVaultData(resource, { clusters, ...planSiteOf(run) }).catch(causes.note),
  };
  const changes: RawLiveChange[] = [];
  for (const resource of plan.resource_changes ?? []) {
    const find = resource.type === "kubectl_manifest" ? liveChangesInKubectl : liveChangesIn;
    const shown = isImported(resource, context)
      ? await liveChangesInImport(resource, context, find)
      : await find(resource, context);
    const unread = await (extent === "planned" ? unreadFieldsIn : unreadAsLeft)(resource, context).catch(causes.note);
    changes.push(...shown, ...notAmong(shown, unread));
  }
  changes.push(...(await liveChangesInReleases(run, context, extent)));
  if (changes.length > 0 && run.readFleet) await nameOtherStacks(run, plan, changes);
  return { changes, notes: [...causes.notes], compared };
}

async function unreadAsLeft(resource: ResourceChange, context: LiveContext): Promise<RawLiveChange[]> {
  return (await unreadHandEdits(resource, context)).map((finding) => ({ ...finding, fate: "left" }));
}
