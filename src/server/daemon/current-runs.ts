/** Which of a stack's runs speak of it as it is now. */
import type { Stack } from "../../fleet/stack.ts";
import type { RunSummary } from "../../ledger/records.ts";
import { isSettled } from "../../reconcile/status.ts";
import { basisOf, consumedBy } from "../../run/changes.ts";
import type { StackDetail } from "../api-types.ts";
import type { Snapshot } from "./views.ts";

/** More than the history keeps of previews and drift checks. */
const RUNS_SEARCHED = 10;

/** The run that a stack's record names, and its latest preview since. */
export async function runsOf(snapshot: Snapshot, path: string): Promise<Pick<StackDetail, "run" | "preview">> {
  const { ledger, fleet } = snapshot.checkout;
  const { lastAttempt, applied } = snapshot.records.get(path) ?? {};
  const stack = fleet.stacks.find((one) => one.path === path);
  const id = lastAttempt?.run ?? applied?.run;
  const run = id === undefined ? undefined : (await ledger.run(id))?.run;
  const recent = await ledger.runs({ stack: path, limit: RUNS_SEARCHED });
  const latest = recent.find(({ intent, preview }) => preview || (intent !== "drift" && intent !== "preview"));
  const preview = latest?.preview && (await ledger.run(latest.id))?.run;
  return {
    run: run && { ...run, current: explainsState(snapshot, path, stack) },
    preview: preview && { ...preview, current: stack !== undefined && isUpToDate(preview, stack, snapshot) },
  };
}

function explainsState({ status, records }: Snapshot, path: string, stack: Stack | undefined): boolean {
  const own = status.stacks.find((one) => one.path === path);
  const { lastAttempt, applied } = records.get(path) ?? {};
  const isFailedDestroy = own?.state === "removed" && lastAttempt?.destroy === true && !lastAttempt.hold;
  if (!stack) return own?.hold !== undefined || isFailedDestroy;
  if (stack.error !== undefined || own?.state === "running") return false;
  if (!lastAttempt) return isSettled(own);
  // An attempt that names the last apply stands for something that has happened since.
  return lastAttempt.fingerprint === stack.fingerprint && lastAttempt.run !== applied?.run;
}

function isUpToDate({ preview, startedAt }: RunSummary, stack: Stack, { records }: Snapshot): boolean {
  const { applied, journal } = records.get(stack.path) ?? {};
  const basis = basisOf({ stack, consumed: consumedBy(stack, records), intent: "preview" });
  const outsideChanged = (applied?.outside?.changedAt ?? "") > startedAt;
  return stack.error === undefined && !journal && preview?.basis === basis && !outsideChanged;
}
