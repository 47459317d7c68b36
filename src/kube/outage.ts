import { hasStatus } from "./errors.ts";

/** Whether the API server was out of reach or overloaded, so that the same request may yet succeed. */
export function isOutage(error: unknown): boolean {
  return hasStatus(error, 0, 429, 500, 502, 503, 504) && error.reason !== "TooLarge";
}
