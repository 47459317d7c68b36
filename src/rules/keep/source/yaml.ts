/** YAML and JSON as origins. The text is spliced and never printed anew, so comments and layout stay. */
import {
  isAlias,
  isMap,
  isScalar,
  isSeq,
  type ParsedNode,
  parseDocument,
  type Scalar,
  type YAMLMap,
  type YAMLSeq,
} from "yaml";
import type { Span } from "../../../hcl/ast.ts";
import { removeItem } from "../../../hcl/insert.ts";
import { columnOf, indentAt, lineStart, startsLine } from "../../../hcl/layout.ts";
import type { Data } from "../../../hcl/print.ts";
import { type Splice, spliced } from "../../../hcl/splice.ts";
import type { Value } from "../../../hcl/value.ts";
import { type Origin, opaque, type Place, refuse, type Text, typedLike } from "./origin.ts";
import { blockLines, blockScalar, inlineYaml } from "./yaml-print.ts";

/** A `${ }` in a template. */
export interface Hole extends Span {
  origin(): Origin;
}

/** A document's text, wherever that is kept. */
export interface Sheet {
  text: string;
  holes: Hole[];
  isTemplate?: boolean;
  at(offset: number): Place;
  edit(splices: Splice[]): void;
}

interface Reading extends Sheet {
  /** The text with a word in place of each hole, and blanks in place of each directive. */
  masked: string;
  newline: string;
  isJson: boolean;
}

export function yamlOrigin(sheet: Sheet): Origin {
  const masked = mask(sheet);
  const { contents, errors } = parseDocument(masked, { version: "1.1", uniqueKeys: false });
  if (errors[0]) return opaque(sheet.at(errors[0].pos[0]), "the text is not one YAML document as it is written");
  const newline = sheet.text.includes("\r\n") ? "\r\n" : "\n";
  const reading = { ...sheet, masked, newline, isJson: /^\uFEFF?\s*[[{]\s*["[\]{}]/.test(masked) };
  if (contents && contents.range[1] > contents.range[0]) return nodeOrigin(contents, reading, false);
  const end = sheet.text.length;
  const set = (value: Data): void => sheet.edit([linesAt(reading, end, "", blockLines(value))]);
  return { kind: "scalar", at: sheet.at(0), value: null, set };
}

/** Each of the documents that lie between lines of `---`. */
export function yamlOrigins(sheet: Sheet): Origin[] {
  const { text, holes, at, edit } = sheet;
  const markers = [...text.matchAll(/^\uFEFF?---[ \t]*(#.*)?\r?$\n?/gm)];
  return [0, ...markers.map((marker) => marker.index + marker[0].length)].map((start, index) => {
    const end = markers[index]?.index ?? text.length;
    const moved = <One extends Span>(span: One, by: number): One => ({
      ...span,
      start: span.start + by,
      end: span.end + by,
    });
    return yamlOrigin({
      ...sheet,
      text: text.slice(start, end),
      holes: holes.filter((hole) => hole.start >= start && hole.end <= end).map((hole) => moved(hole, -start)),
      at: (offset) => at(start + offset),
      edit: (splices) => edit(splices.map((splice) => moved(splice, start))),
    });
  });
}

function mask({ text, holes, isTemplate }: Sheet): string {
  if (!isTemplate) return text;
  const blank = (found: string): string => found.replace(/[^\r\n]/g, " ");
  const words = holes.map((hole) => ({ ...hole, text: "x".repeat(hole.end - hole.start) }));
  // In an indented heredoc, the marker that opens a document is indented too.
  return spliced(text, words)
    .replace(/(?<!%)%\{[^}]*\}/g, blank)
    .replace(/^\s*---(?=\s)/, blank);
}

function nodeOrigin(node: ParsedNode, reading: Reading, inFlow: boolean): Origin {
  if (isAlias(node)) return opaque(reading.at(node.range[0]), `the value is an alias of &${node.source}`);
  if (isScalar(node)) return scalarOrigin(node, reading, inFlow);
  return isMap(node) ? mapOrigin(node, reading) : listOrigin(node, reading);
}

function scalarOrigin(node: Scalar.Parsed, reading: Reading, inFlow: boolean): Origin {
  const { text, holes, newline, isJson, edit } = reading;
  const { start, end } = spanOf(node, reading);
  const at = reading.at(start);
  const inside = holes.filter((hole) => hole.start >= start && hole.end <= end);
  const isBlock = node.type === "BLOCK_LITERAL" || node.type === "BLOCK_FOLDED";
  if (inside.length > 0) {
    if (isBlock) return opaque(at, "the value is a block of text with interpolations in it");
    const quote = node.type === "PLAIN" ? 0 : 1;
    const pieces = piecesOf({ start: start + quote, end: end - quote }, inside, reading);
    const only = pieces.length === 1 ? pieces[0]?.origin : undefined;
    return only?.kind === "encoded" && quote === 0 ? only.document() : { kind: "text", at, pieces };
  }
  const value = (node.value instanceof Date ? node.source : node.value) as Value;
  const set = (live: Data): void => {
    const typed = typedLike(value, live);
    const margin = /\n([ \t]+)\S/.exec(text.slice(start, end))?.[1];
    const block = isBlock && margin ? blockScalar(typed, margin, newline) : undefined;
    const spelled = block ?? inlineYaml(typed, { isJson, inFlow, like: node.type });
    const [before, after] = start < end ? [] : [text[start - 1] === " " ? "" : " ", text[end] === "#" ? " " : ""];
    edit([{ start, end, text: (before ?? "") + spelled + (after ?? "") }]);
  };
  return { kind: "scalar", at, value, set };
}

function piecesOf(span: Span, holes: Hole[], { text, at, edit }: Reading): Text["pieces"] {
  const between = (start: number, end: number): Text["pieces"] => {
    const set = (value: Data): void => edit([{ start, end, text: String(value) }]);
    const origin: Origin = { kind: "scalar", at: at(start), value: text.slice(start, end), set };
    return start < end ? [{ origin, literal: true }] : [];
  };
  return [
    ...holes.flatMap((hole, index) => [
      ...between(holes[index - 1]?.end ?? span.start, hole.start),
      { origin: hole.origin(), literal: false },
    ]),
    ...between(holes.at(-1)?.end ?? span.start, span.end),
  ];
}

function mapOrigin(node: YAMLMap.Parsed, reading: Reading): Origin {
  const { isJson, text, edit } = reading;
  const at = reading.at(node.range[0]);
  const keys = node.items.map(({ key }) => (isScalar(key) ? key.source : ""));
  const spans = node.items.map(({ key, value }) => ({ start: key.range[0], end: spanOf(value ?? key, reading).end }));
  return {
    kind: "map",
    at,
    keys: keys.includes("<<") ? undefined : keys,
    get(key) {
      if (keys.indexOf(key) !== keys.lastIndexOf(key)) return opaque(at, `${key} is written more than once`);
      const value = node.items[keys.indexOf(key)]?.value;
      return value ? nodeOrigin(value, reading, node.flow === true) : undefined;
    },
    add(key, value) {
      const style = { isJson, inFlow: true };
      const entry = `${inlineYaml(key, style)}: ${inlineYaml(value, style)}`;
      if (node.flow) return edit([intoFlow(reading, spanOf(node, reading), spans, spans.length, entry)]);
      const indent = " ".repeat(columnOf(text, spans[0]?.start ?? 0));
      edit([linesAt(reading, lineEnd(text, spans.at(-1)?.end ?? 0), indent, blockLines({ [key]: value }))]);
    },
    remove: (key) => edit([withoutItem(reading, node, spans, keys.indexOf(key))]),
  };
}

function listOrigin(node: YAMLSeq.Parsed, reading: Reading): Origin {
  const { isJson, text, masked, edit } = reading;
  const spans = node.items.map((item) => {
    const span = spanOf(item, reading);
    return node.flow ? span : { ...span, start: masked.lastIndexOf("-", span.start - 1) };
  });
  return {
    kind: "list",
    at: reading.at(node.range[0]),
    items: node.items.map((item) => nodeOrigin(item, reading, node.flow === true)),
    insert(index, value) {
      const entry = inlineYaml(value, { isJson, inFlow: true });
      if (node.flow) return edit([intoFlow(reading, spanOf(node, reading), spans, index, entry)]);
      const previous = spans[Math.min(index, spans.length) - 1];
      const offset = previous ? lineEnd(text, previous.end) : lineStart(text, node.range[0]);
      edit([linesAt(reading, offset, " ".repeat(columnOf(text, node.range[0])), blockLines([value]))]);
    },
    remove: (index) => edit([withoutItem(reading, node, spans, index)]),
  };
}

/** Without the comments and line breaks that the parser counts to a node's end. */
function spanOf(node: ParsedNode, reading: Reading): Span {
  const [start, end] = node.range;
  if ((isMap(node) || isSeq(node)) && !node.flow) {
    const last = isMap(node) ? (node.items.at(-1)?.value ?? node.items.at(-1)?.key) : node.items.at(-1);
    if (last) return { start, end: spanOf(last, reading).end };
  }
  return { start, end: start + reading.masked.slice(start, end).trimEnd().length };
}

function intoFlow({ text, newline }: Reading, brackets: Span, items: Span[], index: number, entry: string): Splice {
  const model = items[index] ?? items.at(-1);
  if (model === undefined) return { start: brackets.start + 1, end: brackets.start + 1, text: entry };
  const gap = startsLine(text, model.start) ? newline + indentAt(text, model.start) : " ";
  if (index < items.length) return { start: model.start, end: model.start, text: `${entry},${gap}` };
  return { start: model.end, end: model.end, text: `,${gap}${entry}` };
}

function withoutItem(reading: Reading, node: YAMLMap.Parsed | YAMLSeq.Parsed, items: Span[], index: number): Splice {
  const { text, isJson } = reading;
  const [previous, item, next] = [items[index - 1], items[index] as Span, items[index + 1]];
  // JSON allows no comma after the last item.
  if (isJson && previous && !next) return { start: previous.end, end: item.end, text: "" };
  if (node.flow) return removeItem(text, spanOf(node, reading), items, index);
  if (items.length === 1) {
    const key = /:\s*$/.exec(text.slice(0, item.start));
    const empty = isMap(node) ? "{}" : "[]";
    if (key) return { start: key.index + 1, end: item.end, text: ` ${empty}` };
    // Without the key's line, the brackets must be indented further than a list's dash need be.
    return { ...item, text: isMap(node) ? empty : `  ${empty}` };
  }
  if (startsLine(text, item.start))
    return { start: lineStart(text, item.start), end: lineEnd(text, item.end), text: "" };
  if (next === undefined) refuse(reading.at(item.start), "the entry shares its line with another");
  return { start: item.start, end: next.start, text: "" };
}

/** Whole lines, at the start of a line or at the end of a text whose last line has no break. */
function linesAt({ text, newline }: Reading, offset: number, indent: string, lines: string[]): Splice {
  const block = lines.map((line) => (line === "" ? line : indent + line)).join(newline);
  const isOpen = offset > 0 && text[offset - 1] !== "\n" && text !== "\uFEFF";
  return { start: offset, end: offset, text: isOpen ? newline + block : block + newline };
}

function lineEnd(text: string, offset: number): number {
  return text.indexOf("\n", offset) + 1 || text.length;
}
