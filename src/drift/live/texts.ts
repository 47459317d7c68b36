/** The parts of a text: the keys of a JSON or YAML document, or else its lines. */
import { isUtf8 } from "node:buffer";
import { parseAllDocuments } from "yaml";
import { parseJson } from "../../base/json.ts";
import { dataOf } from "../../base/yaml.ts";

/** YAML is slow to read, so a longer text goes by its lines. */
const LONGEST_YAML = 100_000;
const BASE64 = /^[A-Za-z\d+/]{16,}={0,2}$/;
const SAYS_SOMETHING = /[\p{L}\p{N}]/u;

export interface Line {
  number: number;
  text: string;
}

/** `undefined` for a text that is one value. */
export function partsOfText(text: string): { document: object } | string[] | undefined {
  const document = documentIn(text);
  if (document) return { document };
  return decoded(text).includes("\n") ? linesIn(text).map((line) => line.text) : undefined;
}

/** Without their indentation, and without blank lines and lone brackets, which are the same all over a text. */
export function linesIn(text: string): Line[] {
  return decoded(text)
    .split("\n")
    .map((line, at) => ({ number: at + 1, text: line.trim() }))
    .filter((line) => SAYS_SOMETHING.test(line.text));
}

/** Every scalar in it is a string, so that a `false` or a 0 is not taken for a key that is not set. */
export function documentIn(given: string): object | undefined {
  const text = decoded(given).replace(/^\uFEFF/, "");
  const value = (/^\s*[[{]/.test(text) ? parseJson(text) : undefined) ?? yamlIn(text);
  if (typeof value !== "object" || value === null) return undefined;
  try {
    return JSON.parse(JSON.stringify(value, (_, item) => (typeof item === "object" ? item : String(item))));
  } catch {
    // An alias can make a document contain itself.
    return undefined;
  }
}

function yamlIn(text: string): unknown {
  if (!text.includes("\n") || text.length > LONGEST_YAML) return undefined;
  const values = [...parseAllDocuments(text, { schema: "failsafe", logLevel: "silent" })].map((one) => dataOf(one));
  if (values.some((value) => value === undefined || (typeof value === "string" && value !== ""))) return undefined;
  return values.length > 1 ? values : values[0];
}

/** A Secret holds its files in base64. */
function decoded(text: string): string {
  const bytes = BASE64.test(text) ? Buffer.from(text, "base64") : undefined;
  return bytes && isUtf8(bytes) ? bytes.toString() : text;
}
