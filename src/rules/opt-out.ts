import type { HclFile, Span } from "../hcl/ast.ts";
import { layoutOf, startsLine } from "../hcl/layout.ts";
import type { Resource } from "./resource.ts";

const DIRECTIVE = /^(?:#|\/\/|\/\*)\s*holdfast:\s?ignore[ \t]+([^\s,:]+(?:,[ \t]*[^\s,:]+)*)(.*)/;
const JSON_COMMENT = /"\/\/"\s*:\s*("(?:[^"\\]|\\.)*")/g;

const commentsByFile = new WeakMap<HclFile, Span[]>();

/**
 * The reason in `# holdfast:ignore RULE reason`, inside the resource or on the lines right above it. It is empty if
 * the comment gives none.
 */
export function optOutOf(resource: Resource, ruleId: string): string | undefined {
  if (!resource.source.file.text.includes("holdfast:")) return undefined;
  for (const comment of commentsOf(resource)) {
    const [, ids = "", reason = ""] = DIRECTIVE.exec(comment) ?? [];
    if (!ids.split(/,[ \t]*/).includes(ruleId)) continue;
    return reason
      .replace(/\*\/$/, "")
      .replace(/^[\s:–—-]+/, "")
      .trim();
  }
  return undefined;
}

function commentsOf({ source: { file }, block }: Resource): string[] {
  const { text } = file;
  if (file.filename.endsWith(".json")) {
    const notes = [...text.slice(block.start, block.end).matchAll(JSON_COMMENT)];
    return notes.map(([, quoted = '""']) => `# ${JSON.parse(quoted)}`);
  }
  const all = commentsByFile.get(file) ?? layoutOf(text).comments;
  commentsByFile.set(file, all);
  const own: string[] = [];
  let top = block.start;
  for (let index = lastBefore(all, block.end); index >= 0; index--) {
    const { start, end } = all[index] as Span;
    if (start < block.start) {
      if (!startsLine(text, start) || !/^[ \t\r]*\n?[ \t]*$/.test(text.slice(end, top))) break;
      top = start;
    }
    own.push(text.slice(start, end));
  }
  return own;
}

function lastBefore(spans: readonly Span[], offset: number): number {
  let low = 0;
  for (let high = spans.length; low < high; ) {
    const middle = (low + high) >> 1;
    if ((spans[middle] as Span).start < offset) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}
