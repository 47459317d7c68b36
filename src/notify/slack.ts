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
  const name = url ? `<${entities(url).replaceAll("|", "%7C")}|Holdfast>` : "*Holdfast*";
  let text = `${name}: ${quote(fleet)} at ${quote(shortRevision(revision))}`;
  for (const [index, change] of changes.entries()) {
    const longer = `${text}\n\n${paragraph(change)}`;
    if (longer.length > TEXT_LIMIT) return `${text}\n\nand ${count(changes.length - index, "more cause")}`;
    text = longer;
  }
  return text;
}

function paragraph({ state, cause, stacks, approval }: Change): string {
  const allow = (id: string | undefined): string => (id ? ` (${quote(`holdfast approve ${id}`)})` : "");
  const who = stacks.length === 0 ? "The fleet" : count(stacks.length, "stack");
  const lines = stacks
    .slice(0, STACKS_SHOWN)
    .map((stack) => `• ${quote(stack.path)}${stack.reason ? ` ${quote(stack.reason)}` : ""}${allow(stack.approval)}`);
  if (stacks.length > STACKS_SHOWN) lines.push(`• and ${stacks.length - STACKS_SHOWN} more`);
  const heading = state === "converged" && stacks.length === 0 ? "*The fleet is no longer held*" : undefined;
  return [heading ?? `*${who} ${state}*: ${quote(cause)}${allow(approval)}`, ...lines].join("\n");
}

/** Entities stop Slack's `<!channel>` and links; the code span stops the bare `@channel` that Mattermost reads. */
function quote(text: string): string {
  return `\`${entities(
    shorten(text, 200)
      .replace(/[\s\p{Cc}]+/gu, " ")
      .replaceAll("`", "'"),
  )}\``;
}

function entities(text: string): string {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}
