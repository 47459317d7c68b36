/**
 * Finds the files that a provisioner's or hook's command might read. Shell cannot be analysed exactly, so this prefers
 * too many files to too few.
 */
import { basename, dirname, extname, resolve } from "node:path";
import { follow, isWithin } from "../../git/tree.ts";
import { alternatives, elementsOf, textOf, type Value } from "../../hcl/value.ts";
import type { InputCollector } from "./collector.ts";
import { isProgramInput } from "./file-names.ts";
import { programScope, scopeOfPartial } from "./scope.ts";
import { unlessUnreadable } from "./unreadable.ts";

export interface Command {
  /** With `GAP` for each part that is not known. */
  text: string;
  /** Where it runs. */
  directories: readonly string[];
  at: string;
}

interface Named {
  path: string;
  type: "file" | "directory";
}

export const GAP = "\0";
/** Stands for the checkout's own path while a command is read, since that may hold spaces, quotes, `@` or `:`. */
const TOP = "/\u0001";

/** Programs that read no file. */
const INERT = new Set(
  (
    ": [ [[ basename chmod date dirname done echo esac exit export false fi for kill ln mkdir mktemp mv printf pwd " +
    "read rm rmdir seq set sleep tee test touch tr trap true wait }"
  ).split(" "),
);
/** Programs that read no file but those named on their command line. */
const FILTERS = new Set(["base64", "cat", "curl", "cut", "grep", "head", "sort", "tail", "wc"]);
const SCRIPT_TYPES = ["sh", "bash", "py", "rb", "pl", "ps1", "js", "cjs", "mjs"];
const SCRIPT = new RegExp(`(?<![\\w.-])[\\w.-]+\\.(${SCRIPT_TYPES.join("|")})$`);
/** As in `command = var.script` and `"bash ${var.script} --now"`. */
const UNKNOWN_SCRIPT = /^\s*((\S*\/)?((ba|z)?sh|python3?|ruby|perl|node)\s+)?["']?\0["']?( .*)?\s*$/;
const LEADING = /^(\s|[!{]|(if|then|else|elif|do|while|until|exec|time)\s|\w+=\S*)+/;

/** A command given as a string, a list of words or an object that holds them. */
export function commandText(value: Value): string {
  return alternatives(value)
    .map((option) => {
      const elements = elementsOf(option);
      if (elements) return elements.map(([, element]) => quotedIfPath(commandText(element))).join(" ");
      const text = option === null ? "" : textOf(option);
      return typeof text === "string" ? text : text.pieces.join(GAP);
    })
    .join("\n");
}

/** An item of a list is one word, whatever spaces it has. */
function quotedIfPath(item: string): string {
  return item.includes(" ") && /^\.{0,2}\/[^"'\n]*$/.test(item) ? `"${item}"` : item;
}

/** Counts and returns the tracked files that a command names. Files that it writes to are left out. */
export function countNamedFiles(collector: InputCollector, command: Command): string[] {
  const files = namedPaths(collector, command).filter(({ type }) => type === "file");
  return files.map(({ path }) => collector.data(path, `command at ${command.at}`).path);
}

/**
 * Counts the files that a command names. If it may run a script, also counts everything in `homes` and beside those
 * files.
 */
export function countCommand(collector: InputCollector, command: Command, homes: readonly string[]): void {
  const files = countNamedFiles(collector, command);
  const widen = (directory: string, glob?: string): void =>
    collector.widen(programScope(directory, glob), command.at, "a command may run a script, which may read any file");
  const text = withoutTop(collector, command.text);
  for (const word of wordsOf(text).filter((word) => word.includes(GAP))) {
    if (!/^\.\.?\//.test(word) && !word.startsWith(`${TOP}/`)) continue;
    for (const directory of command.directories) {
      const scope = scopeOfPartial(collector.tree, directory, { pieces: withTop(collector, word).split(GAP) });
      widen(scope.directory, scope.glob);
    }
  }
  if (isInert(text)) return;
  countScriptReads(collector, command, files);
  if (UNKNOWN_SCRIPT.test(text)) widen(collector.tree.top, `**/*.{${SCRIPT_TYPES.join(",")}}`);
  // As in `$ROOT/scripts/deploy.sh`, or after a `cd` that was not followed.
  const scripts = wordsOf(text).flatMap((word) => SCRIPT.exec(word)?.[0] ?? []);
  for (const script of scripts.filter((name) => !files.some((file) => basename(file) === name))) {
    widen(collector.tree.top, `**/${script}`);
  }
  const named = namedPaths(collector, command).flatMap(({ path, type }) => (type === "directory" ? [path] : []));
  const wide = new Set([...homes, ...command.directories, ...named].filter((one) => isWithin(collector.tree.top, one)));
  for (const directory of wide) {
    if (![...wide].some((other) => other !== directory && isWithin(other, directory))) widen(directory);
  }
  for (const directory of new Set(files.map((file) => dirname(file)))) {
    if ([...wide].some((covered) => isWithin(covered, directory))) continue;
    widen(directory, homes.some((home) => isWithin(directory, home)) ? "*" : "**");
  }
}

/**
 * Counts the tracked files whose paths a script spells out, as in `. "$(dirname "$0")/../lib/common.sh"`, and theirs in
 * turn. A path may start from the script, from where it runs, or from the top of the repository.
 */
function countScriptReads(collector: InputCollector, command: Command, files: string[]): void {
  const { tree, reader } = collector;
  const scripts = new Set(files);
  for (const script of scripts) {
    if (!SCRIPT.test(script) && extname(script) !== "") continue;
    const text = unlessUnreadable(
      () => reader.text(script) ?? "",
      () => "",
    );
    if (!SCRIPT.test(script) && !text.startsWith("#!")) continue;
    const words = text.replace(/^[ \t]*#.*|\$\w+/gm, " ").match(/[\w./-]+/g) ?? [];
    const paths = words.filter((word) => word.includes("/")).map((word) => `./${word}`);
    const directories = [dirname(script), ...command.directories, tree.top];
    for (const { path, type } of trackedAmong(collector, directories, paths)) {
      if (type !== "file" || !isProgramInput(basename(path))) continue;
      scripts.add(collector.data(path, `named in ${collector.name(script)}`).path);
    }
  }
}

function isInert(text: string): boolean {
  if (/[*?]/.test(text.replace(/"[^"]*"|'[^']*'|\$[?*]/g, ""))) return false;
  const substitutions = [...text.matchAll(/(?:\$\((?!\()|`)([^\s)`]+)/g)].map(([, program = ""]) => program);
  const programs = text
    .replace(/\\\n|\$?\(\([^)]*\)\)|\d?[<>]&[\d-]|^\s*#.*/gm, " ")
    .replace(/"(?:[^"\\]|\\.)*"|'[^']*'|\$\([^()]*\)/gs, "_")
    .split(/[;&|\n()]/)
    .map((statement) => statement.replace(LEADING, "").split(/\s/, 1)[0] ?? "");
  return [...programs, ...substitutions].every(
    (program) => program === "" || INERT.has(program) || (FILTERS.has(program) && !text.includes(GAP)),
  );
}

function withoutTop({ tree }: InputCollector, text: string): string {
  // A checkout at `/app` is not what `../app` or `/apple` names.
  return text.replaceAll(tree.top, (top, at: number) =>
    /[\w.-]/.test(text.charAt(at - 1) + text.charAt(at + top.length)) ? top : TOP,
  );
}

function withTop({ tree }: InputCollector, word: string): string {
  return word.split(TOP).join(tree.top);
}

function wordsOf(text: string): string[] {
  const read = text.replace(/>>?\s*("[^"]*"|'[^']*'|[^\s;&|]+)/g, " ");
  const quoted = [...read.matchAll(/"([^"\n]+)"|'([^'\n]+)'/g)].map(([, double, single]) => double ?? single ?? "");
  return [...new Set([...quoted, ...read.replace(/["']/g, "").split(/[\s;&|()<>=`,@]+/)])];
}

/** A bare word that happens to be a directory's name, such as `app` or `test`, is not taken for that directory. */
function namedPaths(collector: InputCollector, { text, directories }: Command): Named[] {
  return wordsOf(withoutTop(collector, text))
    .filter((word) => !/[\0$:]/.test(word))
    .flatMap((word) =>
      trackedAmong(collector, directories, [withTop(collector, word.replace(/[*?].*/, ""))]).filter(
        ({ type }) => type === "file" || /[./]/.test(word),
      ),
    );
}

function trackedAmong({ tree }: InputCollector, directories: readonly string[], words: string[]): Named[] {
  const short = words.filter((word) => word.length < 1024);
  const paths = directories.flatMap((directory) => short.map((word) => resolve(directory, word)));
  return [...new Set(paths)].flatMap((path): Named[] => {
    const entry = isWithin(tree.top, path) ? follow(tree, path).entry : undefined;
    return entry?.status === "tracked" ? [{ path, type: entry.type === "directory" ? entry.type : "file" }] : [];
  });
}
