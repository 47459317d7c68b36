/** How the CLI, the dashboard, comments and notifications name what a plan destroys. */
import { count, shorten } from "../base/words.ts";
import type { Destroys } from "./destroy-records.ts";
import type { PlannedChange, PlanSummary } from "./plan-records.ts";

const MOST_IN_HOLD = 50;
const CONTENTS_IN_HOLD = 10;

/** `with it goes: Secret mail/db, ConfigMap mail/smtp`. */
export function describeContents({ contents }: Pick<PlannedChange, "contents">, limit = Infinity): string | undefined {
  if (!contents) return undefined;
  const { names, omitted = 0, unlisted } = contents;
  const shown = names.slice(0, limit);
  const rest = omitted + names.length - shown.length;
  const parts = [
    shown.length > 0 && `with it goes: ${shown.join(", ")}${rest > 0 ? ` and ${rest} more` : ""}`,
    unlisted && `not all that goes with it is known: ${unlisted}`,
  ];
  return parts.filter(Boolean).join("; ") || undefined;
}

/** What a hold keeps of its plan, so that whoever shows the hold can name what approving it destroys. */
export function destroysOf({ counts, changes }: PlanSummary): Destroys | undefined {
  const items = changes
    .flatMap(({ action, address, name, contents }) =>
      action === "delete" || action === "replace"
        ? { action, address: shorten(address, 300), name, along: describeContents({ contents }, CONTENTS_IN_HOLD) }
        : [],
    )
    .slice(0, MOST_IN_HOLD);
  return items.length > 0 ? { items, total: (counts.delete ?? 0) + (counts.replace ?? 0) } : undefined;
}

/** A line for each of the first `limit`, as `deletes Namespace mail (kubernetes_namespace_v1.it)`. */
export function destroyedLines({ items, total }: Destroys, limit: number): string[] {
  const shown = items.slice(0, limit);
  const lines = shown.flatMap(({ action, address, name, along }) => [
    `${action}s ${name ? `${name} (${address})` : address}`,
    ...(along ? [`  ${along}`] : []),
  ]);
  return total > shown.length ? [...lines, `and destroys ${count(total - shown.length, "more resource")}`] : lines;
}
