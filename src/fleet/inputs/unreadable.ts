import { isExpected } from "../../base/errors.ts";

/** Runs `read`. If a file cannot be read (a symlink loop, no permission, too large), gives `otherwise` of the error. */
export function unlessUnreadable<Result>(read: () => Result, otherwise: (error: Error) => Result): Result {
  try {
    return read();
  } catch (error) {
    if (isExpected(error)) return otherwise(error);
    throw error;
  }
}
