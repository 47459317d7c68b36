import { posix } from "node:path";
import { type Document, isAlias, isMap, isNode, isScalar, isSeq, LineCounter, parseDocument, visit } from "yaml";
import { z } from "zod";
import { messageOf, UserError, unlessBug } from "../../base/errors.ts";
import { isObject } from "../../base/json.ts";
import { didYouMean } from "../../base/suggest.ts";
import { findCommit, type Repository } from "../../git/repository.ts";
import { git } from "../../git/run.ts";
import { readText, type Tree } from "../../git/tree.ts";
import { describeSpace, findOddSpace } from "./odd-spaces.ts";
import { type Settings, settingsSchema } from "./schema.ts";

export const SETTINGS_FILE = "holdfast.yaml";
const MAX_BYTES = 2 ** 20;
const MAX_ALIASES = 10_000;

type Path = readonly PropertyKey[];

/** The settings at a tree's root, or the defaults if it has none. */
export function loadSettings(tree: Tree): Settings {
  const text = readText(tree, SETTINGS_FILE);
  if (text === undefined && tree.entry(SETTINGS_FILE)) {
    throw new UserError(`${SETTINGS_FILE} is neither a file nor a symlink to one`, { hint: "Mend it or remove it." });
  }
  if (text === undefined && tree.entry("holdfast.yml")) {
    throw new UserError("holdfast.yml would not be read", { hint: `Rename it to ${SETTINGS_FILE}.` });
  }
  return parseSettings(text ?? "");
}

/** A past revision's settings cannot be put right, so where they are not valid the defaults stand in. */
export function pastSettings(tree: Tree): Settings {
  try {
    return loadSettings(tree);
  } catch (error) {
    if (error instanceof UserError) return parseSettings("");
    throw error;
  }
}

/** The settings of a commit, without listing its files. `undefined` if this clone lacks it, or they are not valid. */
export async function settingsAt(repo: Repository, commit: string): Promise<Settings | undefined> {
  if (!(await findCommit(repo, commit))) return undefined;
  const input = `${commit}:${posix.join(repo.prefix, SETTINGS_FILE)}\n`;
  const answer = await git(repo, ["cat-file", "--batch", "--follow-symlinks"], { input });
  try {
    return parseSettings(/^[0-9a-f]+ blob \d+\n(.*)$/s.exec(answer)?.[1] ?? "");
  } catch (error) {
    return unlessBug(error);
  }
}

/** Gives `holdfast.yaml:LINE` for any key of a tree's settings. */
export function settingLocator(tree: Tree): (path: Path) => string {
  const lineCounter = new LineCounter();
  const text = (readText(tree, SETTINGS_FILE) ?? "").replace(/\r\n?/g, "\n");
  const document = parseDocument(text, { lineCounter, merge: true, logLevel: "error" });
  return (path) => `${SETTINGS_FILE}:${lineCounter.linePos(offsetOf(document, path)).line}`;
}

export function parseSettings(text: string): Settings {
  if (text.length > MAX_BYTES) throw new UserError(`${SETTINGS_FILE} is larger than the limit of 1 MiB`);
  if (text.includes("\0")) throw new UserError(`${SETTINGS_FILE} is not UTF-8 text`, { hint: "Save it as UTF-8." });
  const lineCounter = new LineCounter();
  const unix = text.replace(/\r\n?/g, "\n");
  const document = parseDocument(unix, {
    lineCounter,
    merge: true,
    prettyErrors: false,
    logLevel: "error",
  });
  const at = (offset: number): string => `${SETTINGS_FILE}:${lineCounter.linePos(offset).line}`;
  const odd = findOddSpace(unix, document);
  if (odd !== undefined) {
    const where = `${at(odd)}: column ${lineCounter.linePos(odd).col}`;
    throw new UserError(`${where} has ${describeSpace(unix.charAt(odd))}, which YAML does not read as a space`, {
      hint: "Type a plain space there. If it is meant as text, put the value in quotes.",
    });
  }
  const [broken] = document.errors;
  if (broken) {
    const said = broken.code === "MULTIPLE_DOCS" ? "a second YAML document begins here" : broken.message;
    throw new UserError(`${at(broken.pos[0])}: ${said}`);
  }
  refuseLooseAliases(document, at);

  const data = dataOf(document);
  const result = settingsSchema.safeParse(data);
  if (result.success) return result.data;
  const problems = result.error.issues
    .flatMap((issue) => explain(issue, data))
    .map(({ path, message }) => ({ offset: offsetOf(document, path), message }))
    .sort((a, b) => a.offset - b.offset);
  throw new UserError(problems.map(({ offset, message }) => `${at(offset)}: ${message}`).join("\n"));
}

/** Most often a glob such as `*.sh` that was not put in quotes. */
function refuseLooseAliases(document: Document, at: (offset: number) => string): void {
  const anchors = new Set<string | undefined>();
  visit(document, {
    Node(_key, node) {
      if (!isAlias(node)) anchors.add(node.anchor);
      else if (!anchors.has(node.source)) {
        throw new UserError(`${at(node.range?.[0] ?? 0)}: *${node.source} names no anchor`, {
          hint: "YAML reads a leading * as an alias. Put a glob in quotes.",
        });
      }
    },
  });
}

/** Top-level `x-` keys exist to hold anchors. A key with nothing after it is as good as left out, unless it names a deployment. */
function dataOf(document: Document): unknown {
  try {
    const reviver = (key: unknown, value: unknown): unknown => {
      if (!isObject(value)) return value;
      const entries = Object.entries(value).map(([name, item]) => [name, key === "deployments" ? (item ?? {}) : item]);
      return Object.fromEntries(entries.filter(([, item]) => item !== null));
    };
    const data: unknown = document.toJS({ maxAliasCount: MAX_ALIASES, reviver }) ?? {};
    return isObject(data) ? Object.fromEntries(Object.entries(data).filter(([key]) => !key.startsWith("x-"))) : data;
  } catch (error) {
    throw new UserError(`${SETTINGS_FILE}: ${messageOf(error)}`, { cause: error });
  }
}

function explain(issue: z.core.$ZodIssue, data: unknown): { path: Path; message: string }[] {
  const { path } = issue;
  if (issue.code === "unrecognized_keys") {
    const known = keysAt(z.toJSONSchema(settingsSchema, { io: "input", unrepresentable: "any" }), path);
    return issue.keys.map((key) => ({
      path: [...path, key],
      message: `unknown setting ${spell([...path, key])}; ${didYouMean(key, known) ?? `known here: ${known.join(", ")}`}`,
    }));
  }
  const value = path.reduce((parent, key) => (parent as Record<PropertyKey, unknown> | undefined)?.[key], data);
  if (value === undefined && issue.code !== "custom") return [{ path, message: `${spell(path)} is required` }];
  if (issue.code === "invalid_union") {
    // An alternative that got past the value's type is the one that was meant.
    const fitting = issue.errors.find((issues) => !issues.some(isWrongType));
    if (fitting) return fitting.flatMap((inner) => explain({ ...inner, path: [...path, ...inner.path] }, data));
    const expected = issue.errors.flat().flatMap((inner) => (inner.code === "invalid_type" ? [inner.expected] : []));
    if (expected.length > 0) return [{ path, message: `${spell(path)}: expected ${expected.join(" or ")}` }];
  }
  const guess = issue.code === "invalid_value" ? didYouMean(String(value), issue.values.map(String)) : undefined;
  const said = issue.message.replace(/^Invalid (input|option): /, "");
  return [{ path, message: `${spell(path)}: ${said}${guess ? `; ${guess}` : ""}` }];
}

function isWrongType(issue: z.core.$ZodIssue): boolean {
  return issue.code === "invalid_type" && issue.path.length === 0;
}

function spell(path: Path): string {
  return z.core.toDotPath([...path]) || "the top level";
}

/** The keys that a JSON Schema allows in the object at `path`. */
function keysAt(schema: unknown, path: Path): string[] {
  if (!isObject(schema)) return [];
  const alternatives = schema.anyOf ?? schema.oneOf;
  if (Array.isArray(alternatives)) return [...new Set(alternatives.flatMap((one) => keysAt(one, path)))];
  const properties = isObject(schema.properties) ? schema.properties : {};
  const [key, ...rest] = path;
  if (key === undefined) return Object.keys(properties);
  return keysAt(
    typeof key === "number" ? schema.items : (properties[String(key)] ?? schema.additionalProperties),
    rest,
  );
}

/** Where the deepest part of `path` that the text has begins. */
export function offsetOf(document: Document, path: Path): number {
  let node: unknown = document.contents;
  let offset = 0;
  for (const key of path) {
    if (isAlias(node)) node = node.resolve(document);
    const pair = isMap(node) && node.items.find((item) => isScalar(item.key) && String(item.key.value) === key);
    node = pair ? pair.value : isSeq(node) ? node.items[Number(key)] : undefined;
    const mark = pair ? pair.key : node;
    if (isNode(mark)) offset = mark.range?.[0] ?? offset;
  }
  return offset;
}
