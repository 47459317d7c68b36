/** Carries out the loop's tasks for the daemon: on which files, by which runner, and with whom watching. */
import { messageWithHint, UserError } from "../../base/errors.ts";
import type { Checkout } from "../../checkout/in-place.ts";
import type { Stack } from "../../fleet/stack.ts";
import type { Ledger, Records } from "../../ledger/ledger.ts";
import type { Intent } from "../../ledger/records.ts";
import { withBlame } from "../../reconcile/blame/commits.ts";
import { destroyStack, moveStack } from "../../reconcile/removed-stacks.ts";
import type { StackStatus } from "../../reconcile/status.ts";
import { recoverStack } from "../../run/recovery/dead-run.ts";
import { newRequest, type RunEvent, type RunRequest, type RunResult } from "../../run/request.ts";
import { destroyRefused } from "../../run/transitions.ts";
import { type InheritedJob, JobRunner, requireJobSettings } from "../../runners/job.ts";
import { localRunner } from "../../runners/local.ts";
import { environmentIn, type Runner, type Watcher } from "../../runners/runner.ts";
import type { Clone } from "./clone.ts";
import type { DaemonContext } from "./context.ts";
import type { Pins, Place } from "./pins.ts";
import type { Revisions } from "./revisions.ts";
import { Spares } from "./spares.ts";

export class Executor {
  readonly #context: DaemonContext;
  readonly #pins: Pins;
  readonly #revisions: Revisions;
  readonly #spares: Spares;
  readonly #onProgress: () => void;
  readonly #onFilesReleased: () => void;
  readonly #jobs: JobRunner | undefined;
  readonly #runner: Runner;
  #inherited: { ledger: Ledger; jobs: Map<string, InheritedJob> } | undefined;

  constructor(
    context: DaemonContext,
    parts: { clone: Clone; pins: Pins; revisions: Revisions; onProgress(): void; onFilesReleased(): void },
  ) {
    this.#context = context;
    this.#pins = parts.pins;
    this.#revisions = parts.revisions;
    this.#spares = new Spares(context.options.data, parts.clone);
    this.#onProgress = parts.onProgress;
    this.#onFilesReleased = parts.onFilesReleased;
    this.#jobs = context.options.runner === "job" ? new JobRunner({ daemon: true }) : undefined;
    this.#runner = this.#jobs ?? localRunner;
  }

  /** Throws if the runner cannot work with these settings. Finds the Jobs that an earlier daemon left running. */
  async prepare({ fleet, ledger, env }: Checkout): Promise<void> {
    if (!this.#jobs) return;
    requireJobSettings(fleet.settings, ledger, env);
    if (this.#inherited?.ledger === ledger) return;
    const jobs = await this.#jobs.inherited(ledger);
    this.#inherited = { ledger, jobs: new Map(jobs.map((job) => [job.stack, job])) };
  }

  hasInheritedJob(path: string): boolean {
    return this.#inherited?.jobs.has(path) === true;
  }

  placeFor(checkout: Checkout, stack: Stack): Place {
    return this.#pins.placeFor(checkout, stack, this.#context.options.runner);
  }

  /** It pins its files before its first `await`, so the clone cannot move between the caller's decision and the pin. */
  run(checkout: Checkout, asked: RunRequest, place: "clone" | "spare", records: Records): Promise<RunResult> {
    const { stack, intent, id } = asked;
    return this.#watching(stack.path, intent, async (watcher) => {
      if (place === "clone") this.#pins.pin(checkout, stack, this.#jobs ? "all" : "its own");
      await this.#beforeEngine(checkout, records);
      const request = await withBlame(checkout, asked, records.get(stack.path));
      const environment = environmentIn(checkout, watcher);
      const onFilesCopied = (): void => {
        this.#pins.begin(stack.path);
        if (this.#pins.anyReleased) this.#onFilesReleased();
      };
      if (place === "clone") return this.#runner.run(request, { ...environment, onFilesCopied });
      watcher.report({ stack: stack.path, run: id, type: "log", line: "running in a spare checkout" });
      return this.#spares.use(checkout, id, (repo) =>
        this.#runner.run(request, { ...environment, repo, root: repo.root, spare: repo.top, refingerprint: undefined }),
      );
    });
  }

  destroy(checkout: Checkout, path: string, records: Records): Promise<StackStatus> {
    return this.#watching(path, "destroy", async (watcher) => {
      await this.#beforeEngine(checkout, records);
      return destroyStack(checkout, path, { ...watcher, runner: this.#runner }).catch(async (error: unknown) => {
        const refusal = error instanceof UserError && this.#context.mask(messageWithHint(error));
        if (refusal) await checkout.ledger.updateStack(path, (record) => destroyRefused(record, refusal));
        throw error;
      });
    });
  }

  /** A state passes through no ledger, so this runs on the daemon's own machine whatever the runner. */
  move(checkout: Checkout, from: string, to: string, records: Records): Promise<{ copied: number }> {
    const stack = checkout.fleet.stacks.find(({ path }) => path === to);
    if (!stack) throw new UserError(`there is no stack ${to}`);
    if (stack.error !== undefined) throw new UserError(`${to} cannot be read: ${stack.error}`);
    const place = this.placeFor(checkout, stack);
    if ("waits" in place || place.in !== "clone")
      throw new UserError(`another run still reads an earlier version of the files of ${to}`, { hint: "wait for it" });
    return this.#watching(to, "exec", async (watcher) => {
      this.#pins.pin(checkout, stack, "its own");
      await this.#beforeEngine(checkout, records);
      return moveStack(checkout, from, stack, watcher);
    }).finally(() => this.#pins.anyReleased && this.#onFilesReleased());
  }

  /** Follows what an earlier daemon left at work on a stack. Its engine keeps the pins that it had. */
  async recover(checkout: Checkout, path: string, records: Records): Promise<void> {
    const { ledger, fleet, revision } = checkout;
    const job = this.#inherited?.jobs.get(path);
    const stack = fleet.stacks.find((one) => one.path === path);
    const intent = job?.intent ?? records.get(path)?.journal?.intent ?? "apply";
    await this.#reporting(intent, async (watcher) => {
      if (job) {
        watcher.report({ stack: path, run: job.run, type: "phase", phase: "recover" });
        await this.#jobs?.pickUp(job, ledger, watcher);
        this.#inherited?.jobs.delete(path);
      } else if (stack) {
        const request = newRequest({ intent: "apply", stack, revision, settings: fleet.settings });
        await recoverStack(request, environmentIn(checkout, watcher));
      }
    });
  }

  close(): Promise<void> {
    return this.#runner.close();
  }

  async #beforeEngine(checkout: Checkout, records: Records): Promise<void> {
    this.#revisions.updateMark();
    await this.#spares.collect(checkout, records);
  }

  async #watching<Result>(path: string, intent: Intent, work: (watcher: Watcher) => Promise<Result>): Promise<Result> {
    this.#pins.begin(path);
    return this.#reporting(intent, work).finally(() => {
      this.#pins.end(path);
      this.#revisions.updateMark();
    });
  }

  /** A run that the ledger fails under reports no end, and is taken off the dashboard here. */
  async #reporting<Result>(intent: Intent, work: (watcher: Watcher) => Promise<Result>): Promise<Result> {
    const { signal, live } = this.#context;
    const runs = new Map<string, string>();
    const report = (event: RunEvent): void => {
      runs.set(event.run, event.stack);
      this.#passOn(event, intent);
    };
    try {
      return await work({ signal, report });
    } finally {
      for (const [run, stack] of runs) live.endRun(stack, run);
    }
  }

  #passOn(event: RunEvent, intent: Intent): void {
    const { live, log, metrics } = this.#context;
    const { stack, run } = event;
    live.report(event, intent);
    if (event.type === "log") log.debug({ stack, run }, event.line);
    else this.#onProgress();
    if (event.type === "end") {
      const { outcome, reasons, revision, plan } = event.record;
      const level = outcome === "failed" || outcome === "locked" ? "warn" : "info";
      log[level]({ stack, run, intent, revision: revision.id, outcome, reasons, counts: plan?.counts }, "run ended");
      metrics.observeRun(event.record);
    }
  }
}
