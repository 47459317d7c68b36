/**
 * Something that the person running Holdfast can put right. The front doors print it without a stack trace;
 * any other error is reported as a bug.
 */
export class UserError extends Error {
  /** What to do next. */
  readonly hint: string | undefined;

  constructor(message: string, options: { hint?: string | undefined; cause?: unknown } = {}) {
    super(message, { cause: options.cause });
    this.hint = options.hint;
  }
}

/** A user's mistake or the system's refusal, such as a file that may not be read. Any other error is a bug. */
export function isExpected(error: unknown): error is Error {
  return error instanceof UserError || (error instanceof Error && "syscall" in error);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** What to do next, if the error says. */
export function hintOf(error: unknown): string | undefined {
  return error instanceof UserError ? error.hint : undefined;
}

/** The message, and on the next line what to do about it. */
export function messageWithHint(error: unknown): string {
  const hint = hintOf(error);
  return hint ? `${messageOf(error)}\n${hint}` : messageOf(error);
}

/** The `code` of a system error, such as `ENOENT`. */
export function codeOf(error: unknown): string | undefined {
  return error instanceof Error && "code" in error && typeof error.code === "string" ? error.code : undefined;
}

/** For `.catch()`: a file that does not exist gives `undefined`, and any other error stands. */
export function ifMissing(error: unknown): undefined {
  if (codeOf(error) === "ENOENT") return undefined;
  throw error;
}

/** For `.catch()`: what an engine or a cluster refuses gives `undefined`. */
export function unlessBug(error: unknown): undefined {
  if (error instanceof UserError) return undefined;
  throw error;
}
