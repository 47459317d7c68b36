import { Document, isMap, isScalar, isSeq, parseDocument, visit } from "yaml";
import { UserError } from "../../base/errors.ts";
import { parseSettings, SETTINGS_FILE } from "../../fleet/settings/load.ts";
import type { RuleSettings } from "../../fleet/settings/rules.ts";
import { columnOf } from "../../hcl/layout.ts";

/** An entry for `rules:`, as a person would write it. */
export function ruleYaml(rule: RuleSettings): string {
  const document = new Document([rule], { aliasDuplicateObjects: false });
  visit(document, {
    Seq(_key, node, path) {
      if (path.length > 1) node.flow = JSON.stringify(node).length <= 80;
    },
  });
  return document.toString({ lineWidth: 0, flowCollectionPadding: false, singleQuote: true });
}

/** The settings file with more rules. Text is only ever inserted, so comments and layout stay. */
export function addRules(text: string, rules: readonly RuleSettings[]): string {
  const before = parseSettings(text).rules.length;
  const [start, end, addition] = insertionFor(text, rules);
  const newline = text.includes("\r\n") ? "\r\n" : "\n";
  const result = text.slice(0, start) + addition.replaceAll("\n", newline) + text.slice(end);
  try {
    if (parseSettings(result).rules.length === before + rules.length) return result;
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
  }
  throw new UserError(`rules cannot be added to ${SETTINGS_FILE} as it is laid out`, {
    hint: `Add them under rules: yourself, then run holdfast fix.\n${rules.map(ruleYaml).join("")}`,
  });
}

function insertionFor(text: string, rules: readonly RuleSettings[]): [start: number, end: number, text: string] {
  const { contents } = parseDocument(text);
  const entries = (indent: number): string =>
    rules
      .map(ruleYaml)
      .join("")
      .replace(/^(?=.)/gm, " ".repeat(indent));
  const inline = rules.map((rule) => JSON.stringify(rule)).join(", ");
  const afterLine = (offset: number, lines: string): [number, number, string] => {
    const at = text.indexOf("\n", offset) + 1;
    if (at > 0) return [at, at, lines];
    return [text.length, text.length, /(^\uFEFF?|\n)$/.test(text) ? lines : `\n${lines}`];
  };

  if (!isMap(contents)) return afterLine(text.length, `rules:\n${entries(2)}`);
  const indent = columnOf(text, contents.range[0]);
  const pair = contents.items.find(({ key }) => isScalar(key) && key.value === "rules");
  if (!pair) {
    const inside = contents.range[0] + 1;
    if (contents.flow) return [inside, inside, `"rules": [${inline}]${contents.items.length > 0 ? ", " : ""}`];
    return afterLine(contents.range[1] - 1, `${" ".repeat(indent)}rules:\n${entries(indent + 2)}`);
  }
  const { key, value } = pair;
  if (isSeq(value) && !value.flow) return afterLine(value.range[1] - 1, entries(columnOf(text, value.range[0])));
  if (isSeq(value) && (value.items.length > 0 || contents.flow)) {
    const last = value.items.at(-1)?.range[1];
    return last === undefined ? [value.range[0], value.range[1], `[${inline}]`] : [last, last, `, ${inline}`];
  }
  // Nothing, `null` or `[]` gives way to the list. A comment after it stays on the line of the key.
  const colon = text.indexOf(":", key.range[1]) + 1;
  const from = value && value.range[1] > value.range[0] ? value.range[1] : colon;
  const [at, , lines] = afterLine(from, entries(indent + 2));
  return [colon, at, text.slice(from, at).replace("\r\n", "\n") + lines];
}
