/** Keeps the ledger one step ahead of a run, so that whoever comes next knows what a dead one was doing. */
import { othersOnHost, whoAmI } from "../base/process-id.ts";
import { alreadyExisting, EngineError, mayHaveLeftLock, wasKilled } from "../engine/errors.ts";
import type { Message } from "../engine/formats/output.ts";
import { isRunning } from "../engine/process/process.ts";
import type { CommandResult } from "../engine/process/result.ts";
import type { Stack } from "../fleet/stack.ts";
import type { Ledger } from "../ledger/ledger.ts";
import type { PlanSummary } from "../ledger/plan-records.ts";
import type { JournalEntry, StackRecord, Step } from "../ledger/records.ts";
import { resourceAt } from "../provider/configuration.ts";
import { type Attempt, afterEarlierTries, isApplyMessage, withResults } from "./apply-progress.ts";
import { basisOf } from "./changes.ts";
import { stoppedByPause } from "./outcome.ts";
import { anyEngineWaits } from "./recovery/other-engines.ts";
import type { RunRequest } from "./request.ts";
import { applyStarted, journalled } from "./transitions.ts";

/** Previews and drift checks take no lock and change nothing, so they need no journal. */
export async function openJournal(run: { request: RunRequest; ledger: Ledger }): Promise<Journal | undefined> {
  const { request, ledger } = run;
  if (request.intent === "preview" || request.intent === "drift") return undefined;
  const journal = new Journal(request, ledger);
  await ledger.updateStack(request.stack.path, (record) => journalled(record, journal.entry));
  return journal;
}

type NextApply = Pick<JournalEntry, "creates" | "part" | "approvedBy">;

export class Journal {
  /** The applies of this run that another command has followed. */
  readonly applies: { startedAt: string; endedAt: string }[] = [];
  /** The resources that this run's applies have changed, each with the time. */
  readonly changed = new Map<string, number>();
  #entry: JournalEntry;
  #nextApply: NextApply = {};
  #nextPlan: PlanSummary | undefined;
  #hasStoredPlan = false;
  /** By address, the type of the current command's last message about it. */
  #begun = new Map<string | undefined, string>();
  /** The applies that have started, and that no entry of the history has yet. */
  #attempts: Attempt[] = [];
  readonly #request: RunRequest;
  readonly #ledger: Ledger;

  constructor(request: RunRequest, ledger: Ledger) {
    const { id: run, intent, revision } = request;
    const startedAt = new Date().toISOString();
    const others = othersOnHost(process.env);
    this.#entry = {
      run,
      intent,
      revision,
      startedAt,
      who: whoAmI(),
      others,
      basis: basisOf(request),
      blame: request.blame,
    };
    this.#request = request;
    this.#ledger = ledger;
  }

  get entry(): JournalEntry {
    return this.#entry;
  }

  expectApply(next: NextApply, plan: PlanSummary): void {
    this.#nextPlan = plan;
    this.#nextApply = { ...next, approvedBy: next.approvedBy ?? this.#entry.approvedBy };
  }

  /** An approval is of one round's plan, and says nothing of the next. */
  roundEnded(): void {
    this.#entry = { ...this.#entry, approvedBy: undefined };
  }

  applySucceeded(): void {
    const attempt = this.#attempts.at(-1);
    if (attempt) attempt.finished = true;
  }

  /** The plan for the history. `ended` is absent if the run has failed, and the plan then says which parts were done. */
  takePlan(ended: PlanSummary | undefined): PlanSummary | undefined {
    const attempts = this.#attempts.splice(0);
    const last = attempts.at(-1);
    if (!ended) return last && afterEarlierTries(withResults(last), attempts.slice(0, -1));
    return afterEarlierTries(
      ended,
      attempts.filter(({ finished }) => !finished),
    );
  }

  /** Once the history has the run, the plan that was stored for its death is not needed. */
  async dropStartedPlan(): Promise<void> {
    if (this.#hasStoredPlan) await this.#ledger.putStartedPlan(this.#request.stack.path, {});
  }

  /**
   * The command starts only once this has resolved. For an apply, the write that records it is also the one that looks
   * for a pause, so no pause can come between the two.
   */
  async commandStarts(command: Omit<Step, "startedAt">): Promise<void> {
    const step = { ...command, startedAt: new Date().toISOString() };
    const last = this.#entry.step;
    if (last?.command === "apply") this.applies.push({ startedAt: last.startedAt, endedAt: step.startedAt });
    const applying = command.command === "apply";
    const entry: JournalEntry = {
      ...this.#entry,
      step,
      creates: undefined,
      part: undefined,
      ...(applying && this.#nextApply),
    };
    const plan = applying ? this.#nextPlan : undefined;
    if (plan) {
      this.#hasStoredPlan = true;
      await this.#ledger.putStartedPlan(this.#request.stack.path, { run: entry.run, plan });
    }
    const record = await this.#write((now) => (applying ? applyStarted : journalled)(now, entry, this.#request));
    if (applying && record.paused) throw stoppedByPause();
    this.#entry = entry;
    this.#begun = new Map();
    if (plan) this.#attempts.push({ plan, messages: [] });
  }

  noteMessage(message: Message): void {
    const { step } = this.#entry;
    this.#begun.set(message.address, message.type);
    if (message.type === "apply_complete" && message.address && resourceAt(message.address).mode === "managed")
      this.changed.set(message.address, Date.now());
    if (step?.command === "apply" && isApplyMessage(message)) this.#attempts.at(-1)?.messages.push(message);
    const lockedBy = lockHeldAt(message);
    if (step && !step.lockedBy && lockedBy)
      this.noteStep({ lockedBy, contended: anyEngineWaits(this.#request.stack.path) || undefined });
  }

  /** Recovery can do without these facts, so a failed write does not stop the run. */
  noteStep(facts: Pick<Step, "lockedBy" | "contended" | "lockId">): void {
    const { step } = this.#entry;
    const entry = { ...this.#entry, step: step && { ...step, ...facts } };
    this.#entry = entry;
    this.#write((record) => journalled(record, entry)).catch(() => {});
  }

  /** Whether the current command is in the middle of a resource, and so has the state lock. */
  engineIsAtWork(): boolean {
    const running = this.#entry.step?.process;
    const unfinished = [...this.#begun.values()].some((type) => /_(start|progress)$/.test(type));
    return unfinished && running !== undefined && isRunning(running);
  }

  noteFailure(error: unknown): void {
    if (error instanceof EngineError)
      this.#entry = afterCommand(this.#entry, this.#begun, error.result, this.#request.stack);
  }

  /** The ledger makes one process's writes to a record in the order of the calls. */
  #write(change: (record: StackRecord) => StackRecord): Promise<StackRecord> {
    return this.#ledger.updateStack(this.#request.stack.path, change);
  }
}

/** The time of a message that the engine gives only while it has the state lock. */
export function lockHeldAt({ type, at }: Message): string | undefined {
  return at && /^(refresh_|apply_|planned_change|change_summary|resource_drift)/.test(type)
    ? new Date(at).toISOString()
    : undefined;
}

/**
 * Takes out what the ended command cannot have left behind: what it never began or was refused, and a lock that it
 * released. `begun` has the type of its last message about each address.
 */
export function afterCommand(
  entry: JournalEntry,
  begun: ReadonlyMap<string | undefined, string>,
  result: CommandResult,
  { kind }: Stack,
): JournalEntry {
  // Terragrunt passes output on through a pipe, and its last lines can die there.
  const complete = !(kind === "terragrunt" && wasKilled(result));
  const refused = new Set(alreadyExisting(result));
  const creates = entry.creates
    ?.filter(({ address }) => !refused.has(address) && (begun.has(address) || !complete))
    .map((creation) =>
      begun.get(creation.address) === "apply_errored" ? { ...creation, errored: true as const } : creation,
    );
  const step = entry.step && { ...entry.step, unlocked: !mayHaveLeftLock(result) || undefined };
  return { ...entry, creates, step };
}
