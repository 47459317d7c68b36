/** One Holdfast at a time runs a stack. */
import { startDeadline } from "../../base/deadline.ts";
import { pause } from "../../base/pause.ts";
import { thisProcess } from "../../base/process-id.ts";
import { shortRevision } from "../../base/words.ts";
import { supersedes } from "../../guard/revision-order.ts";
import type { Claim } from "../../ledger/ledger.ts";
import type { StackRecord } from "../../ledger/records.ts";
import { isCheckable, isUnknown, workLeft } from "../changes.ts";
import type { RunContext } from "../context.ts";
import { type Outcome, skipped, stoppedByPause } from "../outcome.ts";

const POLL_MS = 500;

export interface HeldClaim extends Partial<Pick<Claim, "lost">>, Pick<Claim, "release"> {
  /** Aborts when the run's own signal does, or when the claim is lost. */
  signal: AbortSignal;
}

/** Waits for the claim, for `lockTimeout` at most. A preview changes nothing, so it takes none and makes no sync wait. */
export async function claimStack({ request, ledger, signal, log }: RunContext): Promise<HeldClaim | Outcome> {
  if (request.intent === "preview") return { signal, release: async () => {} };
  const deadline = Date.now() + request.settings.lockTimeout;
  for (let told = false; !signal.aborted; told = true) {
    const claim = await ledger.claim(request.stack.path, thisProcess());
    if (!("heldBy" in claim)) return withSignal(claim, signal);
    const reason = `another Holdfast is running this stack: ${claim.heldBy}`;
    if (Date.now() >= deadline) return skipped("locked", reason);
    if (!told) log.enter("waiting", reason);
    await pause(POLL_MS, signal);
  }
  return skipped("interrupted", ...request.reasons, "not started: interrupted");
}

function withSignal({ lost, release }: Claim, outer: AbortSignal): HeldClaim {
  // By way of a signal that is cleared afterwards: `AbortSignal.any` would leave a reference on a daemon's for each run.
  const own = startDeadline(Number.POSITIVE_INFINITY, outer);
  return { lost, signal: AbortSignal.any([own.signal, lost]), release: () => release().finally(own.clear) };
}

/** The record can have changed between the decision to run and the claim, as by another sync or by a pause. */
export async function whyRunIsMoot({ request, ledger }: RunContext, record: StackRecord): Promise<Outcome | undefined> {
  const { intent, stack, consumed, force, revision } = request;
  const left = workLeft(stack, record, consumed);
  if (intent === "drift" && !isCheckable(record, left) && !isUnknown(record)) return skipped("interrupted", ...left);
  if (intent !== "apply") return undefined;
  if (record.paused) return { ...skipped("interrupted", stoppedByPause().message), deferred: "paused" };
  if (left.length === 0 && !force) return skipped("unchanged", "applied by another sync");

  const others = [record.applied, record.attempted]
    .flatMap((run) => run?.revision ?? [])
    .filter(({ id }) => id !== revision.id);
  const fleet = others.length > 0 ? await ledger.fleet() : {};
  const newer = others.find((other) => supersedes(fleet, other, revision));
  return newer && skipped("blocked", `a sync of the newer revision ${shortRevision(newer.id)} has run this stack`);
}
