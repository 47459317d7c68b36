import { z } from "zod";
import { duration } from "./duration.ts";
import { strings } from "./strings.ts";

export const DAYS = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"] as const;

/** Written as `09:30`, read as minutes since midnight. */
const timeOfDay = z
  .string()
  .regex(/^(([01]?\d|2[0-3]):[0-5]\d|24:00)$/, "expected a time of day such as 09:30")
  .transform((text) => Number(text.slice(0, -3)) * 60 + Number(text.slice(-2)));

const atLeastASecond = duration.refine((ms) => ms >= 1000, "expected 1s or more");

const syncWindow = z
  .strictObject({
    kind: z
      .enum(["allow", "deny"])
      .default("allow")
      .describe("A stack with `allow` windows syncs only inside one of them. It never syncs inside a `deny` window."),
    match: strings.default(["**", "."]).describe("Globs over stack paths."),
    days: z
      .array(z.enum(DAYS))
      .min(1)
      .default([...DAYS])
      .describe("The days on which the window opens."),
    from: timeOfDay.prefault("00:00").describe("When it opens."),
    to: timeOfDay.prefault("24:00").describe("When it closes. A time before `from` is on the next day."),
    timeZone: z
      .string()
      .refine(isTimeZone, "expected a time zone such as Europe/Sofia")
      .default("UTC")
      .describe("The time zone of `days`, `from` and `to`."),
  })
  .refine(({ from, to }) => from !== to, "`from` and `to` must differ");

export const serveSettings = z
  .strictObject({
    windows: z.array(syncWindow).default([]).describe("When the daemon may start an apply that nobody asked for."),
    backoff: z
      .strictObject({
        first: atLeastASecond.prefault("15s").describe("The wait after one failure. It doubles with each further one."),
        longest: atLeastASecond.prefault("30m").describe("The longest wait."),
      })
      .prefault({}),
    watch: z.boolean().default(true).describe("Watch the fleet's Kubernetes objects, and plan a stack when one moves."),
    fullPlan: z
      .union([z.literal(false), atLeastASecond])
      .prefault("24h")
      .describe(
        "Plan each converged stack for drift at least this often, whatever the watches say. `false` for never.",
      ),
    pullRequests: z
      .boolean()
      .default(true)
      .describe("Plan pull requests to the followed branch, if a forge is set up."),
  })
  .prefault({});

export type ServeSettings = z.output<typeof serveSettings>;

function isTimeZone(timeZone: string): boolean {
  try {
    new Intl.DateTimeFormat("en", { timeZone });
    return true;
  } catch {
    return false;
  }
}
