/**
 * Users' text in a comment. Each forge has its own mentions, references, emoji and quick actions, and finds most of
 * them after Markdown's escapes are undone. None looks inside code, so users' text is only ever written as code.
 */

import { shorten } from "../base/words.ts";

/** Control characters, line separators, and the marks that reorder text on screen. */
const UNPRINTABLE = /[\p{Cc}\u2028\u2029\u202a-\u202e\u2066-\u2069]/gu;

function backticksBeyond(text: string, least: number): string {
  let length = least;
  for (const [run] of text.matchAll(/`+/g)) length = Math.max(length, run.length + 1);
  return "`".repeat(length);
}

/** One line of inline code. Not for table cells or the start of a line, where blocks are parsed before code. */
export function code(text: string, limit = 300): string {
  const line = shorten(text, limit).replace(UNPRINTABLE, " ").trim() || "-";
  const ticks = backticksBeyond(line, 1);
  return ticks.length > 1 ? `${ticks} ${line} ${ticks}` : `${ticks}${line}${ticks}`;
}

/**
 * A fenced block. GitLab looks for quick actions in the raw text, and older versions lose track of a long fence, so
 * a line that starts with a slash, a quote mark or a fence is moved off the margin.
 */
export function codeBlock(lines: readonly string[], language = "text"): string {
  const text = lines
    .flatMap((line) => line.split(/\r\n?|\n/))
    .map((line) => line.replace(UNPRINTABLE, " ").replace(/^[/>`<]/, " $&"))
    .join("\n");
  const fence = backticksBeyond(text, 3);
  return `${fence}${language}\n${text}\n${fence}`;
}

/** `label` is our own text. */
export function link(label: string, url: string): string {
  return `[${label}](<${url.replace(/[\s<>\\]/g, encodeURIComponent)}>)`;
}
