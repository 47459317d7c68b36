import type { Failing } from "../../base/backoff.ts";
import { formatDuration } from "../../base/duration.ts";
import { UserError } from "../../base/errors.ts";
import { count, some } from "../../base/words.ts";
import type { StackStatus } from "../../reconcile/status.ts";

/** The pull request cannot be planned as it is, and trying again will not help. */
export class Unplannable extends UserError {}

/** A worker gave no answer, as when its Job did not start. Another may. */
export class WorkerFailed extends UserError {}

/** A worker was ended for taking too long. */
export class OutOfTime extends Unplannable {}

/** How long past `--plan-timeout` a worker has to stop its engines and answer. */
export const WIND_DOWN_MS = 30_000;

export function describeTimeout(timeoutMs: number): string {
  return `the ${formatDuration(timeoutMs)} of --plan-timeout`;
}

export function failIfUnfinished(stack: StackStatus, timeoutMs: number): StackStatus {
  if (stack.plan || stack.state === "failed") return stack;
  const reason = `its plan ${stack.ran ? "had not ended" : "had not begun"} after ${describeTimeout(timeoutMs)}`;
  return { ...stack, state: "failed", reasons: [reason] };
}

export interface FailedReview extends Failing {
  /** The pull request's. */
  number: number;
  hint: string | undefined;
}

/** The first failure, with all the pull requests that share it. */
export function problemOf(failures: FailedReview[]): UserError | undefined {
  const [first] = failures;
  if (!first) return undefined;
  const same = failures.filter(({ reason }) => reason === first.reason).map(({ number }) => `#${number}`);
  const rest = failures.length - same.length;
  const others = rest > 0 ? `\n${count(rest, "other pull request")} failed for another reason` : "";
  return new UserError(`${some(same)}: ${first.reason}${others}`, { hint: first.hint });
}
