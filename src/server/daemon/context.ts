import type { Logger } from "pino";
import { hintOf, messageOf, UserError } from "../../base/errors.ts";
import type { Problem } from "../api-types.ts";
import type { EventHub } from "../event-hub.ts";
import { forDashboard } from "../hints.ts";
import type { Metrics } from "../metrics.ts";
import type { ServeOptions } from "../options.ts";

/** What every part of the daemon is given. */
export interface DaemonContext {
  options: ServeOptions;
  /** Where people reach the dashboard. */
  url: URL;
  log: Logger;
  signal: AbortSignal;
  live: EventHub;
  metrics: Metrics;
  mask(text: string): string;
}

/** Shows what keeps a part from its work, or with `undefined` that nothing does. Only a change is logged. */
export function showProblem(
  { live, log, mask, signal }: DaemonContext,
  source: Problem["source"],
  error: unknown,
): void {
  if (signal.aborted) return;
  if (error === undefined) {
    if (live.problem(source, undefined)) log.info({ source }, "problem gone");
    return;
  }
  const hint = hintOf(error);
  const problem = { message: mask(forDashboard(messageOf(error))), hint: hint && mask(forDashboard(hint)) };
  const stack = error instanceof Error && !(error instanceof UserError) ? mask(error.stack ?? "") : undefined;
  if (live.problem(source, problem)) log.error({ source, ...problem, trace: stack }, "problem");
}

/** Does one round of a part's work, and says whether it succeeded. No failure ends the daemon. */
export async function attempt(
  context: DaemonContext,
  source: Problem["source"],
  work: () => Promise<unknown>,
): Promise<boolean> {
  try {
    await work();
    showProblem(context, source, undefined);
    return true;
  } catch (error) {
    showProblem(context, source, error);
    return false;
  }
}
