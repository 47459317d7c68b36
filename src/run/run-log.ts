import { Secrets } from "../base/secrets.ts";
import { formatDiagnostic, type Message } from "../engine/formats/output.ts";
import type { Phase } from "../ledger/records.ts";
import type { RunEnvironment, RunRequest } from "./request.ts";

const LONGEST_LINE = 16_000;
/** Past twice this many lines, the middle goes. */
const LINES_AT_EACH_END = 2000;

/** The engine's own lines about its progress. They name a resource, and quote no value but its id. */
const PROGRESS =
  /^(version|refresh_\w+|apply_\w+|provision_(start|complete|errored)|ephemeral_\w+|planned_change|resource_drift|change_summary|outputs)$/;
const RESOURCE_ID = / \[\w+=.*\]$/s;
/** Terragrunt knows no value of a state or a data source. Its errors repeat the engine's, on lines of their own. */
const TERRAGRUNT_LINE = /^terragrunt: /;

/**
 * A run's output, masked. It goes into the ledger at the end, and to whoever is watching as it comes, but for what has
 * to wait until the secrets that it may quote are known.
 */
export class RunLog {
  readonly secrets: Secrets;
  /** Those of the secrets that reach the stack from outside, so that the engine does not mark them. */
  readonly unmarked = new Secrets();
  readonly startedAt = new Date().toISOString();
  phase: Phase = "waiting";
  /** Whether an engine was started. */
  ranEngine = false;
  readonly #source: { stack: string; run: string };
  readonly #report: RunEnvironment["report"];
  /** Not masked yet: a secret that is learned later must still be found whole. */
  readonly #head: string[] = [];
  readonly #tail: string[] = [];
  #dropped = 0;
  #waiting: string[] | undefined;
  /** What was written before the plan, whose secrets it may quote. */
  readonly #early: string[] = [];

  constructor(request: RunRequest, environment: RunEnvironment) {
    this.#source = { stack: request.stack.path, run: request.id };
    this.#report = environment.report;
    this.secrets = Secrets.fromEnv(environment.env);
    this.secrets.addEnv(request.stack.settings.env);
    this.secrets.add(environment.secrets);
    this.secrets.allow([request.stack.path, request.stack.path.split("/")]);
    this.unmarked.suspect(environment.secrets);
  }

  enter(phase: Phase, detail?: string): void {
    this.phase = phase;
    this.#report({ ...this.#source, type: "phase", phase, detail: detail && this.secrets.mask(detail) });
    if (detail !== undefined) this.write(detail);
  }

  write(text: string): void {
    this.#keep(text);
    this.#show(text);
  }

  /** Watchers get it once the plan has been read, or when the run ends without one. */
  writeEarly(text: string): void {
    this.#keep(text);
    if (this.#early.push(text) > 2 * LINES_AT_EACH_END) this.#early.shift();
  }

  writeMessage({ type, text, diagnostic }: Message, locate: (file: string) => string): void {
    const whole = diagnostic ? `${diagnostic.severity}: ${formatDiagnostic(diagnostic, locate)}` : text;
    const waiting = this.#waiting;
    const isProgress = !diagnostic && PROGRESS.test(type);
    const line = waiting && isProgress ? whole.replace(RESOURCE_ID, "") : whole;
    // A `for_each` key can be a secret of another stack, but a plan has shown its keys by the time of its apply.
    const hasNewKey = this.phase !== "apply" && line.includes('["');
    const harmless = isProgress ? !hasNewKey : type === "text" && TERRAGRUNT_LINE.test(line);
    this.#keep(line);
    if (!waiting || harmless) this.#show(line);
    else if (waiting.push(line) > 2 * LINES_AT_EACH_END) waiting.shift();
  }

  /** From now until `resume`, the engine's messages wait if they could quote a value. */
  pause(): void {
    this.#waiting ??= [];
  }

  get hasWaiting(): boolean {
    return this.#early.length + (this.#waiting?.length ?? 0) > 0;
  }

  resume(): void {
    const waiting = [...this.#early.splice(0), ...(this.#waiting ?? [])];
    this.#waiting = undefined;
    for (const text of waiting) this.#show(text);
  }

  /** Masked with all the secrets that the run has learned. */
  text(): string {
    const gap = this.#dropped > 0 ? [`(${this.#dropped} lines left out)`] : [];
    return this.#maskedLines([...this.#head, ...gap, ...this.#tail].join("\n")).join("\n");
  }

  #keep(text: string): void {
    // Cutting a secret would leave a piece that nothing matches, so a text that is too long is masked first.
    for (const line of text.length > LONGEST_LINE ? this.#maskedLines(text) : text.split("\n")) {
      (this.#head.length < LINES_AT_EACH_END ? this.#head : this.#tail).push(line);
    }
    if (this.#tail.length > 2 * LINES_AT_EACH_END) this.#dropped += this.#tail.splice(0, LINES_AT_EACH_END).length;
  }

  #show(text: string): void {
    for (const line of this.#maskedLines(text)) this.#report({ ...this.#source, type: "log", line });
  }

  #maskedLines(text: string): string[] {
    return this.secrets
      .mask(text)
      .split("\n")
      .map((line) => line.slice(0, LONGEST_LINE));
  }
}
