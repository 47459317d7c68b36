/** Shows runs as they happen, on stderr: a live line for each on a terminal, plain lines anywhere else. */
import { formatDuration } from "../../base/duration.ts";
import type { RunRecord } from "../../ledger/records.ts";
import { describePlan } from "../../run/plan-summary.ts";
import type { RunEvent } from "../../run/request.ts";
import type { Context } from "../command.ts";
import { color, printable } from "./style.ts";

const SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";
const FRAME_MS = 100;

export interface Progress {
  signal: AbortSignal;
  report(event: RunEvent): void;
  say(line: string): void;
}

interface Display {
  print(line: string): void;
  /** Called for every event except the end of a run. */
  update(event: RunEvent): void;
  end(stack: string): void;
  close(): void;
}

/** Runs `work` with progress shown, and with SIGINT and SIGTERM turned into an orderly stop. */
export async function withProgress<T>(
  context: Context,
  work: (progress: Progress) => Promise<T>,
  { verbose = false } = {},
): Promise<T> {
  const { CI, TERM } = context.env;
  const display = process.stderr.isTTY && !CI && TERM !== "dumb" ? await liveDisplay() : plainDisplay();
  const signal = context.trapSignals();
  signal.addEventListener("abort", () =>
    display.print(color.yellow(`${signal.reason}: starting nothing new, and waiting for the engines to save state`)),
  );
  const report = (event: RunEvent): void => {
    if (event.type === "end") {
      display.end(event.stack);
      display.print(endLine(event.record));
      return;
    }
    if (event.type === "log" && verbose)
      display.print(`${color.dim(`${printable(event.stack)} |`)} ${printable(event.line)}`);
    display.update(event);
  };
  try {
    return await work({ signal, report, say: (line) => display.print(color.dim(printable(line))) });
  } finally {
    display.close();
  }
}

/** As `withProgress`, for work that a signal ends early with a partial result. */
export function untilInterrupted<T>(
  context: Context,
  work: (progress: Progress) => Promise<T>,
  options: { verbose?: boolean },
): Promise<{ result: T; interrupted: boolean }> {
  const watched = async (progress: Progress): Promise<{ result: T; interrupted: boolean }> => ({
    result: await work(progress),
    interrupted: progress.signal.aborted,
  });
  return withProgress(context, watched, options);
}

function endLine({ stack, outcome, plan, startedAt, endedAt, approvedBy, earlierRounds }: RunRecord): string {
  const good = ["applied", "unchanged", "planned", "destroyed"].includes(outcome);
  const counts = plan && outcome !== "unchanged" ? describePlan(plan) : undefined;
  const done =
    outcome === "applied" || outcome === "destroyed"
      ? counts?.replace(/to (\w+?)e?\b/g, (_, verb) => (verb === "forget" ? "forgotten" : `${verb}ed`))
      : counts;
  const details = [
    done && earlierRounds ? `${done} in round ${earlierRounds + 1}` : done,
    outcome === "held" && "not applied",
    approvedBy && `approved by ${approvedBy}`,
    formatDuration(Date.parse(endedAt) - Date.parse(startedAt)),
  ];
  // The report that follows has the `held` line, with its reasons.
  const label = outcome === "held" ? "planned" : outcome;
  return `${(good ? color.green : color.red)(label.padEnd(9))}  ${printable(stack)}  ${color.dim(printable(details.filter(Boolean).join(", ")))}`;
}

function print(line: string): void {
  process.stderr.write(`${line}\n`);
}

function plainDisplay(): Display {
  const last = new Map<string, string>();
  return {
    print,
    update(event) {
      if (event.type !== "phase" || !(event.detail || event.phase === "plan" || event.phase === "apply")) return;
      const line = printable(`${event.phase.padEnd(9)}  ${event.stack}  ${event.detail ?? ""}`).trimEnd();
      if (last.get(event.stack) !== line) print(color.dim(line));
      last.set(event.stack, line);
    },
    end: (stack) => last.delete(stack),
    close() {},
  };
}

async function liveDisplay(): Promise<Display> {
  const redraw = (await import("log-update")).createLogUpdate(process.stderr, { showCursor: true });
  const running = new Map<string, { since: number; phase: string; line: string }>();
  const draw = (): void => {
    const spinner = SPINNER[Math.floor(Date.now() / FRAME_MS) % SPINNER.length];
    const rows = [...running]
      .slice(0, Math.max((process.stderr.rows || 24) - 2, 1))
      .map(([stack, { since, phase, line }]) => {
        const head = `${spinner} ${phase.padEnd(7)}  ${printable(stack)}  ${Math.floor((Date.now() - since) / 1000)}s  `;
        return (
          color.cyan(head) +
          color.dim(printable(line).slice(0, Math.max((process.stderr.columns || 80) - head.length - 1, 0)))
        );
      });
    if (rows.length > 0) redraw(rows.join("\n"));
    else redraw.clear();
  };
  const timer = setInterval(draw, FRAME_MS);
  return {
    print(line) {
      redraw.clear();
      print(line);
    },
    update(event) {
      const row = running.get(event.stack) ?? { since: Date.now(), phase: "", line: "" };
      if (event.type === "phase") running.set(event.stack, { ...row, phase: event.phase, line: event.detail ?? "" });
      if (event.type === "log") running.set(event.stack, { ...row, line: event.line.trim() });
    },
    end: (stack) => running.delete(stack),
    close() {
      clearInterval(timer);
      redraw.clear();
    },
  };
}
