/** Text pasted from a web page or a chat brings spaces that YAML takes for letters. */
import { type Document, visit } from "yaml";

const ODD = "[\\u00a0\\u1680\\u2000-\\u200b\\u202f\\u205f\\u2060\\u3000\\ufeff]";
const ANYWHERE = new RegExp(ODD);
/** Where a plain space would have been syntax: around a value, after `-` or `:`, and before a comment. */
const AS_SYNTAX = new RegExp(`(?<=^|^-|[: \\n])${ODD}|${ODD}(?=$|[#\\n])`);

/** The offset of the first odd space that stands for a plain one. Those in quotes, comments or between words are text. */
export function findOddSpace(text: string, document: Document): number | undefined {
  const offsets: number[] = [];
  const search = (pattern: RegExp, start: number, end: number): void => {
    const index = text.slice(start, end).search(pattern);
    if (index >= 0) offsets.push(start + index);
  };
  visit(document, {
    Scalar(_key, { type, range }) {
      if (type === "PLAIN" && range) search(AS_SYNTAX, range[0], range[1]);
    },
  });
  const [broken] = document.errors;
  if (broken) search(ANYWHERE, ...broken.pos);
  return offsets.sort((a, b) => a - b)[0];
}

export function describeSpace(character: string): string {
  const code = `U+${character.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0")}`;
  return `${character === "\u00a0" ? "a no-break space" : "an unusual space"} (${code})`;
}
