import { count, shellCommand } from "../base/words.ts";
import { innerFleetOf } from "../fleet/inner-fleets.ts";
import type { Fleet, Stack } from "../fleet/stack.ts";
import { splitId } from "../fleet/stack-id.ts";
import { standInsAmong } from "../fleet/terragrunt/stacks/stand-ins.ts";
import { type Finding, findingKey } from "../ledger/drift-records.ts";
import type { Records } from "../ledger/ledger.ts";
import { allUncheckedIn, unsentIn } from "../ledger/outside-inputs.ts";
import type { Hold, LastAttempt, StackRecord, SyncRequest } from "../ledger/records.ts";
import { cannotPlanBefore, destroyIsApproved, triedDestroy, workLeftIn } from "../run/changes.ts";
import { statusAt } from "./rollout/gate.ts";
import type { Rollout } from "./rollout/rollout.ts";
import type { StackState, StackStatus } from "./status.ts";

type Claims = ReadonlyMap<string, string>;

/** The state of every stack, from its fingerprint and the ledger alone. Removed stacks come last. */
export function assess(fleet: Fleet, records: Records, claims: Claims, rollout?: Rollout): StackStatus[] {
  const statuses = new Map<string, StackStatus>();
  const stacks = new Map(fleet.stacks.map((stack) => [stack.path, stack]));
  for (const stack of fleet.stacks) {
    const own = assessStack(stack, records, claims);
    const requested = own.state === "running" ? undefined : records.get(stack.path)?.requested;
    const blocks =
      own.state === "pending" || requested ? blockers(stack, stacks, statuses, ["pending", "running"]) : [];
    const asked = requested ? [`${requested.by} has asked for ${wordsFor(requested)}`] : [];
    const blocked = own.state === "pending" && blocks.length > 0;
    const reasons = [...blocks, ...asked, ...(blocked ? [] : own.reasons)];
    const gate = own.state === "pending" && !blocked ? rollout?.gateOf(stack, Date.now()) : undefined;
    const status = gate ? { ...statusAt(gate), reasons: [...gate.reasons, ...asked] } : { reasons };
    statuses.set(stack.path, { ...own, state: blocked ? "blocked" : own.state, ...status });
  }
  return [...statuses.values(), ...removedFrom(fleet, records).map((record) => assessRemoved(record, claims))];
}

function wordsFor({ force, plan, putBack }: SyncRequest): string {
  if (putBack) return `${count(putBack.agreed.length, "finding")} to be put back`;
  return plan ? "a plan to be applied" : `a ${force ? "forced " : ""}sync`;
}

/** A stack's own state, whatever that of its dependencies. */
export function assessStack(stack: Stack, records: Records, claims: Claims): StackStatus {
  const record = records.get(stack.path) ?? { path: stack.path };
  return ownStatus(stack, record, workLeftIn(stack, records), claims);
}

/** As `assessStack`, for a caller that knows the stack's `workLeft`. */
export function ownStatus(stack: Stack, record: StackRecord, changes: string[], claims: Claims): StackStatus {
  const { path, directory } = stack;
  const { lastAttempt, journal, drift } = record;
  const known = knownFindings(record, lastAttempt?.hold);
  const base: Omit<StackStatus, "state" | "reasons"> = {
    path,
    directory,
    ran: false,
    ...(record.paused && { paused: true, pause: record.paused }),
    ...(known.length > 0 && { findings: known }),
  };
  if (stack.error !== undefined) return { ...base, state: "failed", reasons: [stack.error] };
  const holder = journal && claims.get(path);
  if (journal && holder) return { ...base, state: "running", reasons: [`run by ${holder}`], run: journal.run };

  const reasons = [...changes];
  if (reasons.length === 0) {
    const findings = drift?.findings ?? [];
    const outside = stack.settings.follow === false ? undefined : record.applied?.outside;
    const [unchecked, unsent] = [allUncheckedIn(outside), unsentIn(outside)];
    const checked = {
      ...base,
      ...(drift?.failed && { driftCheckFailed: drift.failed }),
      ...(unchecked.length > 0 && { unchecked }),
    };
    if (drift?.failed) reasons.push("its last drift check failed");
    // No plan shows a write-only argument's old value, so there is no finding for it.
    reasons.push(...unsent);
    if (findings.length === 0) return { ...checked, state: unsent.length > 0 ? "drifted" : "converged", reasons };
    const causes = [...new Set(findings.map(({ cause }) => cause))].join(", ");
    return { ...checked, state: "drifted", reasons: [`drift: ${causes}`, ...reasons], findings };
  }
  // What came of its destroy says nothing of a stack that is back in git.
  const isCurrent = !journal && lastAttempt?.fingerprint === stack.fingerprint && !triedDestroy(record);
  if (isCurrent && lastAttempt.state !== "pending") {
    const approved = approvedBy(record);
    if (approved === undefined) return { ...base, ...fromLastAttempt(lastAttempt) };
    reasons.unshift(`approved by ${approved}`);
  }
  if (stack.kept) reasons.push(stack.kept.reason);
  return { ...base, state: stack.settings.apply === "manual" ? "manual" : "pending", reasons };
}

/** What the last check found, and what holds a plan. They stay known until the stack is applied or checked again. */
export function knownFindings(record: StackRecord | undefined, hold: Hold | undefined): Finding[] {
  const holding = hold?.objections.flatMap(({ finding }) => finding ?? []) ?? [];
  const keys = new Set(holding.map(findingKey));
  return [...(record?.drift?.findings ?? []).filter((finding) => !keys.has(findingKey(finding))), ...holding];
}

function fromLastAttempt({
  state,
  reasons,
  run,
  hold,
}: LastAttempt): Pick<StackStatus, "state" | "reasons" | "run" | "hold" | "approval"> {
  return { state, reasons, run, hold, approval: hold?.approval };
}

/** Who has approved the stack's hold, if anyone has. */
export function approvedBy({ approval, lastAttempt }: StackRecord): string | undefined {
  return approval && approval.id === lastAttempt?.hold?.approval ? approval.by : undefined;
}

/** Why a stack must wait for its dependencies. One that only a person applies keeps nobody waiting. */
export function blockers(
  stack: Stack,
  stacks: ReadonlyMap<string, Stack>,
  statuses: ReadonlyMap<string, Pick<StackStatus, "state">>,
  alsoFine: StackState[] = [],
): string[] {
  return stack.dependencies.flatMap(({ path }) => {
    const state = statuses.get(path)?.state ?? "converged";
    const fine = state === "converged" || state === "drifted" || alsoFine.includes(state);
    return fine || stacks.get(path)?.settings.apply === "manual" ? [] : [`waits for ${path} (${state})`];
  });
}

/** A plan needs the upstream outputs that it reads, and a stack that was never applied has none. */
export function unplannable(stack: Stack, stacks: ReadonlyMap<string, Stack>, records: Records): string[] {
  return stack.dependencies
    .filter(({ consumes, mocks }) => consumes.length > 0 && mocks === "never")
    .filter(
      ({ path }) => stacks.has(path) && stacks.get(path)?.settings.apply !== "manual" && !records.get(path)?.applied,
    )
    .map(({ path }) => cannotPlanBefore(path));
}

/** Whether a stack is gone from git, and has applied something or may have. */
export function isRemoved({ path, applied, attempted }: StackRecord, present: { has(path: string): boolean }): boolean {
  return !present.has(path) && (applied ?? attempted) !== undefined;
}

/** A stack that now lies in another fleet is still in git, so it is not this one's to destroy. */
export function removedFrom(fleet: Fleet, records: Records): StackRecord[] {
  const present = new Set(fleet.stacks.map(({ path }) => path));
  const standInFor = standInsAmong(fleet.stacks);
  return [...records.values()]
    .filter((record) => isRemoved(record, present) && !record.cededTo && !innerFleetOf(fleet.innerFleets, record.path))
    .filter(({ path }) => !standInFor(path))
    .sort((a, b) => (a.path < b.path ? -1 : 1));
}

export function assessRemoved(record: StackRecord, claims?: Claims): StackStatus {
  const { path, lastAttempt, journal } = record;
  const { directory } = splitId(path);
  const holder = journal && claims?.get(path);
  if (journal && holder)
    return {
      path,
      directory,
      state: "running",
      ran: false,
      reasons: [`gone from git, and still run by ${holder}`],
      run: journal.run,
    };
  const [destroy, forget] = ["destroy", "forget"].map((command) => shellCommand("holdfast", command, path));
  const reasons = [`gone from git, and its resources were left: \`${destroy}\` or \`${forget}\``];
  // The plan of a destroy that has since been approved, started or asked for anew is no longer one to approve.
  const progress = destroyProgress(record);
  const hold = progress.length === 0 && triedDestroy(record) ? lastAttempt?.hold : undefined;
  const status = { path, directory, state: "removed" as const, ran: false, reasons: [...reasons, ...progress] };
  return { ...status, hold, approval: hold?.approval };
}

function destroyProgress(record: StackRecord): string[] {
  const { journal, lastAttempt, destroyRequest: request } = record;
  if (request?.refused !== undefined) return [`its destroy could not be planned: ${request.refused}`];
  if (journal?.intent === "destroy") return ["its destroy was interrupted"];
  if (destroyIsApproved(record)) return [`its destroy is approved by ${approvedBy(record)}`];
  if (request) return [`${request.by} has asked for a plan of its destroy`];
  if (!lastAttempt?.destroy || lastAttempt.hold) return [];
  return [`its destroy did not finish: ${lastAttempt.reasons.join("\n")}`];
}
