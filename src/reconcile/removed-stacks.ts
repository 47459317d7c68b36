/** Settles stacks that are in the ledger but gone from git. */
import { UserError } from "../base/errors.ts";
import { thisProcess } from "../base/process-id.ts";
import { didYouMean } from "../base/suggest.ts";
import { count, shellCommand, shortRevision } from "../base/words.ts";
import { cachedState } from "../checkout/cached-state.ts";
import type { Checkout } from "../checkout/in-place.ts";
import { withPastCheckout } from "../checkout/past.ts";
import { managedCount, parseState } from "../engine/formats/state.ts";
import { innerFleetOf } from "../fleet/inner-fleets.ts";
import type { Stack } from "../fleet/stack.ts";
import { splitId } from "../fleet/stack-id.ts";
import { standInsAmong } from "../fleet/terragrunt/stacks/stand-ins.ts";
import { judgeState, lineageOf } from "../guard/state-identity.ts";
import type { Records } from "../ledger/ledger.ts";
import type { StackRecord } from "../ledger/records.ts";
import { consumedBy, isUnknown, workLeft } from "../run/changes.ts";
import type { Steps } from "../run/context.ts";
import { newRequest } from "../run/request.ts";
import { runStack } from "../run/run-stack.ts";
import { init } from "../run/steps/init.ts";
import { breakageInherited } from "../run/transitions.ts";
import { localRunner } from "../runners/local.ts";
import { environmentIn, type Runner, type Watcher } from "../runners/runner.ts";
import { assessRemoved, removedFrom } from "./assess.ts";
import { type StackStatus, statusAfter } from "./status.ts";

/** Plans the destruction of a removed stack from its last applied revision, and applies that plan once it is approved. */
export async function destroyStack(
  checkout: Checkout,
  path: string,
  options: Watcher & { runner?: Runner | undefined },
): Promise<StackStatus> {
  const { runner = localRunner } = options;
  return unlessTakenOver(checkout, path, async (past, stack, records) => {
    const record = records.get(path) as StackRecord;
    const consumed = consumedBy(stack, records);
    const { revision, fleet } = past;
    const removed = removedFrom(checkout.fleet, records).map((one) => one.path);
    const reasons = workLeft(stack, record, consumed);
    const request = newRequest({
      intent: "destroy",
      stack,
      revision,
      settings: fleet.settings,
      consumed,
      reasons,
      removed,
    });
    const result = await runner.run(request, { ...environmentIn(past, options), refingerprint: undefined });
    const status = statusAfter(result, assessRemoved(record));
    return status.state === "converged" ? { ...status, reasons: ["destroyed"] } : status;
  });
}

/** Throws what `destroyStack` would before it starts an engine. */
export function refuseDestroy(checkout: Checkout, path: string): Promise<void> {
  return unlessTakenOver(checkout, path, async () => {});
}

/** Runs `work` on a removed stack as it last was, unless a live stack has its state or may have. */
async function unlessTakenOver<T>(
  checkout: Checkout,
  path: string,
  work: (past: Checkout, stack: Stack, records: Records) => Promise<T>,
): Promise<T> {
  const record = await removedRecord(checkout, path);
  const records = new Map(await checkout.ledger.stacks()).set(path, record);
  const lineage = record.applied?.lineage;
  const heir = [...records.values()].find(
    (other) => other.path !== path && lineage && other.applied?.lineage === lineage,
  );
  if (heir) throw takenOver(path, heir.path, shellCommand("holdfast", "forget", path));
  refuseUnplanned(checkout, records);
  refuseCachedState(checkout, record);
  return asLastApplied(checkout, record, (past, stack) => {
    refuseHeirs(checkout.fleet.stacks, record, stack);
    const sibling = checkout.fleet.stacks.find(
      (other) => other.directory === stack.directory && !other.state && isUnknown(records.get(other.path)),
    );
    if (sibling) throw mayBeRenamed(sibling.path, shellCommand("holdfast", "sync", sibling.path));
    return work(past, stack, records);
  });
}

/** A destroy that cannot start fails its own stack, and does not take the rest of the report with it. */
export function destroyOrFail(...[checkout, path, options]: Parameters<typeof destroyStack>): Promise<StackStatus> {
  return destroyStack(checkout, path, options).catch((error: unknown) => {
    if (!(error instanceof UserError)) throw error;
    const reasons = [`cannot be destroyed: ${error.message}`, error.hint ?? []].flat();
    return { path, directory: splitId(path).directory, state: "failed", ran: false, reasons };
  });
}

/** A stack that has never been synced may be the removed one under a new name, with the same state. */
function refuseUnplanned({ fleet }: Checkout, records: Records): void {
  const unknown = fleet.stacks.find(
    ({ path, settings, error }) => isUnknown(records.get(path)) && settings.apply !== "manual" && error === undefined,
  );
  if (unknown) throw mayBeRenamed(unknown.path, "holdfast sync");
}

/** Its destroy would find no state, and delete nothing. */
function refuseCachedState({ root }: Checkout, { path, applied }: StackRecord): void {
  const cached = cachedState(root, applied, [splitId(path)]);
  if (!cached || managedCount(parseState(cached.text)) === 0) return;
  throw new UserError(`the state of ${path} lies in Terragrunt's cache, out of reach of a destroy: ${cached.file}`, {
    hint: `Run \`terragrunt destroy\` in the unit's directory, with the files that it had. Then run \`${shellCommand("holdfast", "forget", path)}\`.`,
  });
}

/** The files can tell that a stack has a removed one's state before any sync has, as when it is `manual` or held. */
function refuseHeirs(stacks: Stack[], { path, applied }: StackRecord, asItWas: Stack): void {
  const heir = stacks.find(({ state }) => state !== undefined && [applied?.state, asItWas.state].includes(state));
  if (heir) throw takenOver(path, heir.path, shellCommand("holdfast", "sync", heir.path));
}

function takenOver(path: string, heir: string, command: string): UserError {
  return new UserError(`${heir} now has the state of ${path}`, { hint: `Run \`${command}\`.` });
}

function mayBeRenamed(path: string, command: string): UserError {
  return new UserError(`${path} has never been synced, and could be this stack renamed`, {
    hint: `Run \`${command}\` first.`,
  });
}

/** Drops a stack's record and leaves its resources. A stack that is still in git is planned again by the next sync. */
export async function forgetStack({ ledger }: Checkout, path: string, heir?: string): Promise<void> {
  const claim = await ledger.claim(path, thisProcess());
  if ("heldBy" in claim) throw new UserError(`${path} is being run by ${claim.heldBy}`);
  try {
    await ledger.forgetStack(path, heir);
  } finally {
    await claim.release();
  }
}

/** Gives a renamed stack its old state and record. The old copy of the state is left where it is. */
export async function moveStack(
  checkout: Checkout,
  from: string,
  to: Stack,
  watcher: Watcher,
): Promise<{ copied: number }> {
  const record = await removedRecord(checkout, from);
  let text = "";
  const others = checkout.fleet.stacks.filter(({ path }) => path !== to.path);
  await asLastApplied(checkout, record, (past, stack) => {
    refuseHeirs(others, record, stack);
    return runUnguarded(past, stack, watcher, async ({ engine }) => {
      text = await engine.pullState();
      return { outcome: "unchanged", reasons: [`read the state for ${to.path}`] };
    });
  });
  // `git mv` takes the cache along.
  if (managedCount(parseState(text)) === 0)
    text = cachedState(checkout.root, record.applied, [splitId(from), to])?.text ?? text;
  const state = parseState(text);
  let copied = 0;
  await runUnguarded(checkout, to, watcher, async ({ engine, record: own }) => {
    let present = await engine.state();
    const isSame = lineageOf(present) === (record.applied?.lineage ?? lineageOf(state));
    // An earlier move has left that copy behind, and it lacks all that was applied under the other name.
    const isStale = isSame && !own.applied && managedCount(state) > 0 && (present.serial ?? 0) < (state.serial ?? 0);
    if (managedCount(present) === 0 || isStale) {
      const [objection] = judgeState(record.applied, state);
      if (objection) throw new UserError(`${from}: ${objection.reason}`);
      await engine.pushState(text, { force: true });
      present = await engine.state();
      copied = managedCount(present);
    } else if (!isSame) {
      throw new UserError(`${to.path} has a state of its own, with ${count(managedCount(present), "resource")}`);
    }
    const reason = `moved from ${from}`;
    return {
      outcome: "applied",
      reasons: [reason],
      applied: record.applied && {
        ...record.applied,
        state: to.state,
        lineage: lineageOf(present),
        serial: present.serial,
        movedFrom: from,
      },
      unsettled: reason,
    };
  });
  await checkout.ledger.putBaseline(to.path, await checkout.ledger.baseline(from));
  const { breakage, paused } = record;
  if (paused) await checkout.ledger.updateStack(to.path, (now) => ({ ...now, paused: now.paused ?? paused }));
  if (breakage) await checkout.ledger.updateStack(to.path, (now) => breakageInherited(now, breakage));
  await forgetStack(checkout, from, to.path);
  return { copied };
}

async function runUnguarded(checkout: Checkout, stack: Stack, watcher: Watcher, steps: Steps): Promise<void> {
  const request = newRequest({ intent: "exec", stack, revision: checkout.revision, settings: checkout.fleet.settings });
  const environment = { ...environmentIn(checkout, watcher), refingerprint: undefined };
  const { record } = await runStack(request, environment, async (run) => {
    await init(run);
    return steps(run);
  });
  if (record.outcome !== "applied" && record.outcome !== "unchanged") throw new UserError(record.reasons.join("\n"));
}

/** Throws, with what the stack is instead, unless it is a removed one. */
export async function removedRecord({ fleet, ledger }: Checkout, path: string): Promise<StackRecord> {
  const removed = removedFrom(fleet, await ledger.stacks());
  const record = removed.find((candidate) => candidate.path === path);
  if (record) return record;
  if (fleet.stacks.some((stack) => stack.path === path)) {
    throw new UserError(`${path} is still in git`, {
      hint: "Take it out of the fleet and commit first, or the next sync would create it again.",
    });
  }
  const standIn = standInsAmong(fleet.stacks)(path);
  if (standIn) {
    throw new UserError(`${path} may still be in git: the units of ${standIn.path} are not known`, {
      hint: standIn.error,
    });
  }
  const inner = innerFleetOf(fleet.innerFleets, path) ?? (await ledger.stack(path)).cededTo;
  if (inner !== undefined) {
    throw new UserError(`${path} belongs to the fleet in ${inner}`, {
      hint: `Run \`${shellCommand("holdfast", "-C", inner)}\`. \`${shellCommand("holdfast", "forget", path)}\` drops its record here.`,
    });
  }
  throw new UserError(`the ledger has no removed stack ${path}`, {
    hint: didYouMean(
      path,
      removed.map((one) => one.path),
    ),
  });
}

function asLastApplied<T>(
  checkout: Checkout,
  record: StackRecord,
  work: (past: Checkout, stack: Stack) => Promise<T>,
): Promise<T> {
  const { revision } = (record.attempted ?? record.applied) as NonNullable<StackRecord["attempted"]>;
  return withPastCheckout(checkout, revision, (past) => {
    const stack = past.fleet.stacks.find(({ path }) => path === record.path);
    if (stack && stack.error === undefined) return work(past, stack);
    const { error } = stack ?? standInsAmong(past.fleet.stacks)(record.path) ?? {};
    throw new UserError(
      `${record.path} cannot be read at ${shortRevision(revision.id)}: ${error ?? "it was applied without being committed"}`,
    );
  });
}
