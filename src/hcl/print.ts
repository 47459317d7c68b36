/** Writes new HCL as `fmt` would. */
import { Scanner } from "./scanner.ts";

export type Data = string | number | boolean | null | Data[] | { [key: string]: Data };

const ESCAPES: Record<string, string> = { "\n": "\\n", "\r": "\\r", "\t": "\\t", '"': '\\"', "\\": "\\\\" };

export function isName(text: string): boolean {
  return text !== "" && new Scanner(text).nameEnd() === text.length;
}

export function printString(text: string): string {
  const escaped = text.replace(/["\\\p{Cc}]|[$%](?=\{)/gu, (found) => {
    if (found === "$" || found === "%") return found + found;
    return ESCAPES[found] ?? `\\u${found.charCodeAt(0).toString(16).padStart(4, "0")}`;
  });
  return `"${escaped}"`;
}

export function printKey(key: string): string {
  return isName(key) && key !== "for" ? key : printString(key);
}

/** A value on one line. */
export function printData(value: Data): string {
  if (typeof value === "string") return printString(value);
  if (value === null || typeof value !== "object") return String(value);
  if (Array.isArray(value)) return `[${value.map(printData).join(", ")}]`;
  const items = Object.entries(value).map(([key, item]) => `${printKey(key)} = ${printData(item)}`);
  return items.length === 0 ? "{}" : `{ ${items.join(", ")} }`;
}

/** The lines of `key = value`. A chain of single keys opens one level a line, since more keys tend to follow. */
export function printAssignment(key: string, value: Data, unit: string): string[] {
  const [only, ...others] = typeof value === "object" && value && !Array.isArray(value) ? Object.entries(value) : [];
  if (only === undefined || others.length > 0) return [`${key} = ${printData(value)}`];
  return enclose(`${key} = {`, printAssignment(printKey(only[0]), only[1], unit), "}", unit);
}

export function enclose(opener: string, lines: string[], closer: string, unit: string): string[] {
  return [opener, ...lines.map((line) => unit + line), closer];
}

export function printComment(text: string | undefined): string[] {
  return (text?.trim().split(/[\r\n]+/) ?? []).map((line) => `# ${line}`.trimEnd());
}
