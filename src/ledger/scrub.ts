/** Clears every text in a ledger that can quote a value. What later runs decide from stays. */
import { MASK } from "../base/secrets.ts";
import type { ApprovedHold } from "./approvals.ts";
import type { DriftRecord, Finding } from "./drift-records.ts";
import type { Ledger } from "./ledger.ts";
import type { PlanSummary } from "./plan-records.ts";
import type { LastAttempt, Objection, RunRecord, StackRecord } from "./records.ts";

const CLEARED = "cleared by `holdfast scrub`";
/** The reasons of these guards quote a policy's output, a live value, a reason of health, or an error of the engine. */
const QUOTING: Objection["guard"][] = ["policy", "former-policy", "conflict", "orphan", "revert", "rollout"];

type Ending = Pick<RunRecord, "reasons" | "hold">;

export interface Scrubbed {
  runs: number;
  stacks: number;
}

export async function scrub(ledger: Ledger): Promise<Scrubbed> {
  let runs = 0;
  for (const stack of await ledger.stacksWithRuns()) {
    for await (const run of ledger.runsInFull(stack)) {
      await ledger.putRun(scrubRun(run), "");
      runs++;
    }
  }
  const paths = [...(await ledger.stacks()).keys()];
  for (const path of paths) {
    await ledger.updateStack(path, scrubStack);
    const { run, plan } = await ledger.startedPlan(path);
    if (plan) await ledger.putStartedPlan(path, { run, plan: scrubPlan(plan) });
  }
  await ledger.updateApprovalNotes((notes) =>
    notes.map((note) => ({ ...note, approved: scrubApproved(note.approved) })),
  );
  ledger.compact();
  return { runs, stacks: paths.length };
}

export function scrubApproved(approved: ApprovedHold): ApprovedHold {
  const { objections, run } = approved;
  return {
    ...approved,
    objections: objections.map(scrubObjection),
    run: run && { ...run, changes: run.changes.map(({ address, action }) => ({ address, action })) },
  };
}

function scrubRun(run: RunRecord): RunRecord {
  const plan = run.plan && scrubPlan(run.plan);
  return { ...run, plan, ...scrubEnding(run, run.outcome === "failed" || run.outcome === "interrupted") };
}

function scrubPlan(plan: PlanSummary): PlanSummary {
  const changes = plan.changes.map((change) => ({ ...change, name: undefined, contents: undefined, attributes: [] }));
  return { ...plan, changes, live: undefined, asked: undefined };
}

function scrubStack(record: StackRecord): StackRecord {
  const { lastAttempt, drift, health, destroyRequest } = record;
  return {
    ...record,
    destroyRequest: destroyRequest?.refused === undefined ? destroyRequest : undefined,
    lastAttempt: lastAttempt && { ...lastAttempt, ...scrubEnding(lastAttempt, quotesAnError(lastAttempt)) },
    drift: drift && scrubDrift(drift),
    health: health?.reasons.length ? { ...health, reasons: [`its reasons were ${CLEARED}`] } : health,
  };
}

/** A stack is also left pending by an apply that was interrupted, with whatever the engine or a hook said then. */
function quotesAnError({ state }: LastAttempt): boolean {
  return state === "failed" || state === "pending";
}

function scrubEnding({ reasons, hold }: Ending, failed: boolean): Ending {
  const objections = hold?.objections.map(scrubObjection);
  return {
    reasons: objections?.map(({ reason }) => reason) ?? (failed ? [`its error was ${CLEARED}`] : reasons),
    hold: objections && { ...hold, objections, destroys: undefined },
  };
}

function scrubObjection(objection: Objection): Objection {
  const { guard, reason, finding } = objection;
  return {
    ...objection,
    reason: QUOTING.includes(guard) ? `the objection of the ${guard} guard was ${CLEARED}` : reason,
    finding: finding && scrubFinding(finding),
  };
}

function scrubDrift(drift: DriftRecord): DriftRecord {
  const { findings, witness } = drift;
  return {
    ...drift,
    findings: findings.map(scrubFinding),
    notes: undefined,
    // A witness with a gap must go on having one.
    witness: witness && { ...witness, gaps: witness.gaps.length > 0 ? [`its reason was ${CLEARED}`] : [] },
  };
}

function scrubFinding(finding: Finding): Finding {
  return { ...finding, wanted: finding.wanted && MASK, found: finding.found && MASK, evidence: CLEARED };
}
