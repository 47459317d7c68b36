import { count, shorten, shortRevision } from "../base/words.ts";
import type { Change } from "./news.ts";
import type { Notification, Receiver } from "./receiver.ts";

/** Slack splits a longer message. */
const TEXT_LIMIT = 3800;
const STACKS_SHOWN = 5;

export const slack: Receiver = {
  variable: "HOLDFAST_SLACK_URL",
  payload: (notification) => ({ text: message(notification), unfurl_links: false }),
};

function message({ fleet, revision, url, changes }: Notification): string {
  const name = url ? link(url, "Holdfast") : "*Holdfast*";
  let text = `${name}: ${quote(fleet)} at ${quote(shortRevision(revision))}`;
  for (const [index, change] of changes.entries()) {
    const named = `${text}\n\n${paragraph(change, url)}`;
    // The names go before a whole cause does.
    const stacks = change.stacks.map((stack) => ({ ...stack, destroys: [] }));
    const longer = named.length > TEXT_LIMIT ? `${text}\n\n${paragraph({ ...change, stacks }, url)}` : named;
    if (longer.length > TEXT_LIMIT) return `${text}\n\nand ${count(changes.length - index, "more cause")}`;
    text = longer;
  }
  return text;
}

/** A daemon's ledger may be out of a command's reach, so where there is a `dashboard` a hold links to that. */
function paragraph({ state, cause, stacks, approval }: Change, dashboard: string | undefined): string {
  const allow = (id: string | undefined, page: string): string =>
    id ? ` (${dashboard ? link(dashboard + page, "review") : quote(`holdfast approve ${id}`)})` : "";
  const who = stacks.length === 0 ? "The fleet" : count(stacks.length, "stack");
  const lines = stacks
    .slice(0, STACKS_SHOWN)
    .flatMap(({ path, reason, approval: id, destroys = [] }) => [
      `• ${quote(path)}${reason ? ` ${quote(reason)}` : ""}${allow(id, `/stack?${new URLSearchParams({ path })}`)}`,
      ...destroys.map((line) => `    ${quote(line)}`),
    ]);
  if (stacks.length > STACKS_SHOWN) lines.push(`• and ${stacks.length - STACKS_SHOWN} more`);
  const heading = state === "converged" && stacks.length === 0 ? "*The fleet is no longer held*" : undefined;
  return [heading ?? `*${who} ${state}*: ${quote(cause)}${allow(approval, "/")}`, ...lines].join("\n");
}

/** Entities stop Slack's `<!channel>` and links; the code span stops the bare `@channel` that Mattermost reads. */
function quote(text: string): string {
  return `\`${entities(
    shorten(text, 200)
      .replace(/[\s\p{Cc}]+/gu, " ")
      .replaceAll("`", "'"),
  )}\``;
}

function link(url: string, text: string): string {
  return `<${entities(url).replaceAll("|", "%7C")}|${text}>`;
}

function entities(text: string): string {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}
