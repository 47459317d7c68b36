import { z } from "zod";
import { parseDuration } from "../../base/duration.ts";

/** A setting that is written as `90s` or `1h30m` and read as milliseconds. */
export const duration = z.string().transform((text, context): number => {
  const ms = parseDuration(text);
  if (ms === undefined) context.addIssue({ code: "custom", message: "expected a duration such as 30s, 5m or 1h30m" });
  return ms ?? z.NEVER;
});
