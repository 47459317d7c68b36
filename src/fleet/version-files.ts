/** The version files of tenv, mise and asdf, from a stack's directory up to the top of the repository. */
import { dirname } from "node:path";
import { parse as parseToml, TomlError } from "smol-toml";
import { digest } from "../base/digest.ts";
import { isObject } from "../base/json.ts";
import { isConstraint, withPrefixes } from "../engine/versions/constraint.ts";
import { type EngineName, isEngineName, type Pin, TOOLS, type Tool, type Versions } from "../engine/versions/tools.ts";
import { childOf, follow, nameIn, readText } from "../git/tree.ts";
import { type InputSource, oncePerDirectory } from "./inputs/source.ts";
import { unlessUnreadable } from "./inputs/unreadable.ts";
import type { Input } from "./stack.ts";

interface VersionFile {
  pins: Pin[];
  /** With the tools that it may be about. */
  error?: { message: string; tools: Tool[] };
}

const ALL_TOOLS = Object.keys(TOOLS) as Tool[];
const MISE_FILES = [
  ".mise.toml",
  "mise.toml",
  ".mise/config.toml",
  "mise/config.toml",
  ".config/mise.toml",
  ".config/mise/config.toml",
];
/** What a directory with a version file has in it. */
const FIRST_NAMES = new Set(
  [".tool-versions", ...ALL_TOOLS.map((tool) => TOOLS[tool].file), ...MISE_FILES].map((name) => name.split("/")[0]),
);
/** A manager resolves these for itself. Of `latest:^1\.9`, the numbers are kept. */
const OPEN_ENDED = /^(latest|min|lts$|stable$|system$|ref:|path:|sub-|\{\{)/;

/** `tools` are those that may run the stack. A pin is an input by what it says, so other lines of its file are none. */
export function pinsFor(
  source: InputSource,
  directory: string,
  tools: Tool[],
): Pick<Versions, "pins" | "pinned"> & { inputs: Input[]; errors: string[] } {
  const pins: Pin[] = [];
  const errors: string[] = [];
  let pinned: EngineName[] = [];
  for (const file of filesFrom(source, directory)) {
    const isOpen = (tool: Tool): boolean => tools.includes(tool) && !pins.some((pin) => pin.tool === tool);
    if (file.error?.tools.some(isOpen)) errors.push(file.error.message);
    const found = file.pins.filter(({ tool }) => isOpen(tool));
    if (pinned.length === 0) pinned = found.map(({ tool }) => tool).filter(isEngineName);
    pins.push(...found);
  }
  const inputs = [...new Set(pins.map(({ file }) => file))].map((name): Input => {
    const hash = digest(pins.filter(({ file }) => file === name).map(({ tool, allowed }) => [tool, allowed]));
    return { name, kind: "settings", hash, via: "the version file" };
  });
  return { ...(pins.length > 0 && { pins, pinned }), inputs, errors };
}

/** The nearest first. */
const filesFrom = oncePerDirectory((source, directory): VersionFile[] => {
  const own = unlessUnreadable(
    () => filesIn(source, directory),
    () => [],
  );
  const isTop = directory === source.tree.top || directory === "/";
  return isTop ? own : [...own, ...filesFrom(source, dirname(directory))];
});

function filesIn(source: InputSource, directory: string): VersionFile[] {
  const { tree } = source;
  const names = source.children(directory);
  if (!names.some((name) => FIRST_NAMES.has(name))) return [];
  const read = (name: string, parse: (text: string, file: string) => VersionFile): VersionFile[] => {
    if (!names.includes(name.split("/", 1)[0] ?? "")) return [];
    const path = childOf(directory, name);
    // A file that git ignores is one person's, and a daemon would not have it.
    const text = follow(tree, path).entry?.status === "ignored" ? undefined : readText(tree, path);
    return text === undefined ? [] : [parse(text, nameIn(tree, path))];
  };
  const single = ALL_TOOLS.flatMap((tool) => read(TOOLS[tool].file, (text, file) => parseSingle(tool, text, file)));
  return [
    // Side by side, `.opentofu-version` and `.terraform-version` name both engines, as one file with both would.
    { pins: single.flatMap(({ pins }) => pins) },
    ...single.filter(({ error }) => error),
    ...MISE_FILES.flatMap((name) => read(name, parseMise)),
    ...read(".tool-versions", parseToolVersions),
  ];
}

function parseSingle(tool: Tool, text: string, file: string): VersionFile {
  const lines = linesOf(text);
  const index = lines.findIndex((line) => line !== "");
  const written = lines[index];
  if (written === undefined) return { pins: [] };
  if (OPEN_ENDED.test(written) || isConstraint(written)) return { pins: [pinOf(tool, [written], file)] };
  return { pins: [], error: { message: `${file}:${index + 1}: expected a version, such as 1.9.8`, tools: [tool] } };
}

function parseToolVersions(text: string, file: string): VersionFile {
  const entries = linesOf(text).map((line) => line.split(/\s+/));
  return { pins: pinsIn(entries, file) };
}

function parseMise(text: string, file: string): VersionFile {
  try {
    const { tools } = parseToml(text);
    const versionOf = (item: unknown): string => String(isObject(item) ? item.version : item);
    const listed = Object.entries(isObject(tools) ? tools : {});
    const entries = listed.map(([name, value]) => [name, ...[value].flat().map(versionOf)]);
    return { pins: pinsIn(entries, file) };
  } catch (error) {
    if (!(error instanceof TomlError)) throw error;
    const tools = ALL_TOOLS.filter((tool) => text.includes(TOOLS[tool].plugin));
    return { pins: [], error: { message: `${file}:${error.line}: this is not valid TOML`, tools } };
  }
}

/** Each entry is a name and its versions. mise may name a tool with its backend, as in `aqua:opentofu/opentofu`. */
function pinsIn(entries: string[][], file: string): Pin[] {
  return ALL_TOOLS.flatMap((tool) => {
    const entry = entries.find(([name = ""]) => name.split(/[:/]/).at(-1) === TOOLS[tool].plugin);
    return entry ? [pinOf(tool, entry.slice(1), file)] : [];
  });
}

function pinOf(tool: Tool, written: string[], file: string): Pin {
  const plain = written.map((text) =>
    text.replace(/^(?:prefix|latest|min):\^?([\d\\.]*\d)[\\.*$]*$/, "$1").replaceAll("\\", ""),
  );
  return { tool, allowed: plain.every(isConstraint) ? plain.map(withPrefixes) : [], file };
}

function linesOf(text: string): string[] {
  return text.split("\n").map((line) => line.replace(/#.*/s, "").trim());
}
