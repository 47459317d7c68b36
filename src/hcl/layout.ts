/** Lines as `fmt` sees them: where each has the `=` and the comment that it lines up with its neighbours'. */
import type { Expression, Span } from "./ast.ts";
import * as char from "./characters.ts";
import { expression } from "./parse-expression.ts";
import { parseHeredoc, parseQuoted } from "./parse-template.ts";
import { Scanner } from "./scanner.ts";
import { walkExpression } from "./walk.ts";

export interface Line {
  start: number;
  /** The first `=`. */
  assign?: number | undefined;
  /** Whether its value goes on to the next line, which takes the `=` out of any column. A heredoc counts as one line. */
  continues?: boolean;
  /** A comment that follows code. */
  comment?: number | undefined;
}

/** `text` must be valid native syntax. */
export function layoutOf(text: string): { lines: Line[]; comments: Span[] } {
  const scanner = new Scanner(text, text.startsWith("\uFEFF") ? 1 : 0);
  const comments: Span[] = [];
  const lines: Line[] = [];
  while (scanner.at < text.length) lines.push(...readLine(scanner, comments));
  return { lines, comments };
}

function readLine(scanner: Scanner, comments: Span[]): Line[] {
  const { text } = scanner;
  let line: Line = { start: scanner.at };
  const lines = [line];
  let brackets = 0;
  for (let blank = true; scanner.at < text.length; ) {
    const start = scanner.at;
    const code = scanner.ahead(0);
    const next = scanner.ahead(1);
    if (code === char.HASH || (code === char.SLASH && (next === char.SLASH || next === char.STAR))) {
      const enclosed = code === char.SLASH && next === char.STAR;
      const end = text.indexOf(enclosed ? "*/" : "\n", start + (enclosed ? 2 : 1));
      scanner.at = end < 0 ? text.length : end + (enclosed ? 2 : 0);
      comments.push({ start, end: scanner.at });
      if (!blank && (!enclosed || scanner.at === text.length)) line.comment = start;
    } else if (code === char.QUOTE || (code === char.LESS && next === char.LESS)) {
      const string = (code === char.QUOTE ? parseQuoted : parseHeredoc)(scanner, expression);
      if (breaksLine(text, string)) {
        line.continues = true;
        line = { start: text.lastIndexOf("\n", string.end - 1) + 1 };
        lines.push({ start }, line);
      }
    } else {
      scanner.at++;
      if (code === char.NEWLINE) break;
      if (code === char.OPEN_BRACE || code === char.OPEN_BRACKET || code === char.OPEN_PAREN) brackets++;
      else if (code === char.CLOSE_BRACE || code === char.CLOSE_BRACKET || code === char.CLOSE_PAREN) brackets--;
      else if (code === char.EQUALS && line.assign === undefined && !blank && isAssignment(text, start)) {
        line.assign = start;
        brackets = 0;
      }
    }
    blank &&= code === char.SPACE || code === char.TAB;
  }
  line.continues = brackets !== 0;
  return lines;
}

function isAssignment(text: string, at: number): boolean {
  return !"=<>!".includes(text.charAt(at - 1)) && !"=>".includes(text.charAt(at + 1));
}

/** A line break inside `${ }` ends a line for `fmt`, while one in a heredoc's own text does not. */
function breaksLine(text: string, string: Expression): boolean {
  if (string.kind !== "template") return false;
  if (text.charCodeAt(string.start) === char.QUOTE) return text.slice(string.start, string.end).includes("\n");
  let breaks = false;
  walkExpression(string, (node) => {
    if (node === string) return true;
    const opener = text.lastIndexOf("{", node.start - 1);
    breaks ||= text.slice(opener, text.indexOf("}", node.end)).includes("\n");
    return false;
  });
  return breaks;
}

let graphemes: Intl.Segmenter | undefined;

/** How many columns `fmt` takes a text to fill. */
export function widthOf(text: string): number {
  if (/^[\t\n -~]*$/.test(text)) return text.length;
  graphemes ??= new Intl.Segmenter();
  return [...graphemes.segment(text)].length;
}

/** Where the spaces and tabs before `offset` begin. */
export function beforeSpace(text: string, offset: number): number {
  let at = offset;
  while (text.charCodeAt(at - 1) === char.SPACE || text.charCodeAt(at - 1) === char.TAB) at--;
  return at;
}

export function afterSpace(text: string, offset: number): number {
  let at = offset;
  while (text.charCodeAt(at) === char.SPACE || text.charCodeAt(at) === char.TAB) at++;
  return at;
}

export function lineStart(text: string, offset: number): number {
  return offset === 0 ? 0 : text.lastIndexOf("\n", offset - 1) + 1;
}

/** Whether only indentation stands before `offset` on its line. */
export function startsLine(text: string, offset: number): boolean {
  const at = beforeSpace(text, offset);
  return at === 0 || text.charCodeAt(at - 1) === char.NEWLINE || (at === 1 && text.startsWith("\uFEFF"));
}

export function indentAt(text: string, offset: number): string {
  const start = lineStart(text, offset);
  return text.slice(start, afterSpace(text, start));
}

/** From 0. A byte order mark takes up no column. */
export function columnOf(text: string, offset: number): number {
  return text.slice(lineStart(text, offset), offset).replace("\uFEFF", "").length;
}
