/** Reads the `stack` blocks of a Terramate project. What Terramate generates is committed, and is read like any other code. */
import { dirname, join, resolve } from "node:path";
import { childOf, DIRECTORY, type Followed, follow, isWithin, nameIn, readText } from "../../git/tree.ts";
import type { Block, Body, Expression } from "../../hcl/ast.ts";
import { bind, evaluate, type Scope } from "../../hcl/evaluate.ts";
import { parse } from "../../hcl/parse.ts";
import { positionOf } from "../../hcl/position.ts";
import { itemsOf, unknownFrom } from "../../hcl/value.ts";
import { attributeOf, blocksOf } from "../../hcl/walk.ts";
import { InputCollector } from "../inputs/collector.ts";
import { callReader } from "../inputs/reads.ts";
import { type InputSource, oncePerDirectory, RecordingReader } from "../inputs/source.ts";
import { unlessUnreadable } from "../inputs/unreadable.ts";
import { defaultStackSettings } from "../settings/for-stack.ts";
import type { Input } from "../stack.ts";

/** Paths are absolute. */
export interface TerramateStack {
  directory: string;
  /** The project's root, from which a path with a leading slash starts. */
  root: string;
  /** `file:line` of its block. */
  at: string;
  tags: string[];
  after: string[];
  before: string[];
  /** The files that it watches. */
  inputs: Input[];
  /** The variables that `terramate run` would set for it. */
  variables: string[];
  errors: string[];
}

export interface Project {
  stacks: TerramateStack[];
  /** If so, a stack with no backend may lack only its generated files, and must not begin a state of its own. */
  generatesBackends: boolean;
}

interface ConfigFile {
  body: Body;
  at(offset: number): string;
  /** Only for a file that may hold a `stack` block. */
  error?: string;
}

const BACKEND = /^\s*(backend\s+"|workspaces\s*\{|tm_dynamic\s+"(backend|cloud)")/m;

export function isTerramateFile(name: string): boolean {
  return /^[^.].*\.tm(\.hcl)?$/s.test(name);
}

/** `undefined` if Terramate has no stack in that directory. */
export function terramateStackIn(source: InputSource, directory: string): TerramateStack | undefined {
  const files = filesIn(source, directory);
  const blocks = files.flatMap((file) => blocksOf(file.body, "stack").map((block) => ({ file, block })));
  const errors = files.flatMap(({ error }) => error ?? []);
  if (blocks.length === 0 && errors.length === 0) return undefined;
  const way = wayToRoot(source, directory);
  const root = way.at(-1) ?? directory;
  const isSkipped = (one: string): boolean => source.children(one).includes(".tmskip");
  if (directory.slice(root.length).includes("/.") || way.some(isSkipped)) return undefined;

  const [first, second] = blocks;
  if (second) errors.push(`${second.file.at(second.block.start)}: this directory has a stack block already`);
  const at = first?.file.at(first.block.start) ?? "";
  const scope = scopeFor(source, directory, at);
  const strings = (name: string): string[] => {
    const attribute = first && attributeOf(first.block.body, name);
    const value = attribute ? evaluate(attribute.value, scope) : null;
    const items = value === null ? [] : itemsOf(value);
    if (items?.every((item) => typeof item === "string")) return items;
    const { reason } = unknownFrom([value, ...(items ?? [])], "it is not a list of strings");
    errors.push(`${first?.file.at(attribute?.start ?? 0)}: \`${name}\` cannot be worked out: ${reason}`);
    return [];
  };
  const place = { directory, root };
  return {
    ...place,
    at,
    tags: strings("tags"),
    after: strings("after"),
    before: strings("before"),
    inputs: strings("watch").flatMap((path) => watched(source, pathFrom(place, path), at, errors)),
    variables: way.flatMap((one) => filesIn(source, one)).flatMap(({ body }) => runVariables(body)),
    errors,
  };
}

/** `files` are a tree's Terramate files. */
export function terramateProject(source: InputSource, files: string[]): Project {
  const { tree } = source;
  const directories = new Set(files.map((file) => resolve(tree.root, dirname(file))));
  const stacks = [...directories].flatMap((directory) => terramateStackIn(source, directory) ?? []);
  const namesBackend = (file: string): boolean =>
    unlessUnreadable(
      () => BACKEND.test(readText(tree, file) ?? ""),
      () => true,
    );
  return { stacks, generatesBackends: stacks.length > 0 && files.some(namesBackend) };
}

export function pathFrom({ directory, root }: Pick<TerramateStack, "directory" | "root">, path: string): string {
  return join(path.startsWith("/") ? root : directory, path, ".");
}

function watched({ tree }: InputSource, file: string, at: string, errors: string[]): Input[] {
  const { path, entry } = unlessUnreadable<Pick<Followed, "path" | "entry">>(
    () => follow(tree, file),
    () => ({ path: file, entry: DIRECTORY }),
  );
  const name = nameIn(tree, path);
  if (entry?.type !== "directory" && isWithin(tree.top, path)) {
    // Terramate asks git what has changed, so it would never see a file that git ignores.
    const hash = entry && entry.status !== "ignored" ? tree.id(path) : "absent";
    return [{ name, kind: "data", hash, via: `watch at ${at}` }];
  }
  errors.push(`${at}: \`watch\` takes files of the project, and ${name} is none`);
  return [];
}

/** From a directory up to the nearest one that sets `terramate.required_version`, or else to the top of the repository. */
function wayToRoot(source: InputSource, directory: string): string[] {
  const isRoot = filesIn(source, directory).some(({ body }) =>
    blocksOf(body, "terramate").some((block) => attributeOf(block.body, "required_version")),
  );
  const ends = isRoot || directory === source.tree.top || directory === "/";
  return ends ? [directory] : [directory, ...wayToRoot(source, dirname(directory))];
}

function runVariables(body: Body): string[] {
  const within = (blocks: Pick<Block, "body">[], type: string): Block[] =>
    blocks.flatMap((one) => blocksOf(one.body, type));
  const blocks = ["terramate", "config", "run", "env"].reduce<Pick<Block, "body">[]>(within, [{ body }]);
  return blocks.flatMap((block) => block.body.attributes.map(({ name }) => name));
}

const filesIn = oncePerDirectory((source, directory): ConfigFile[] => {
  const names = unlessUnreadable(
    () => source.children(directory),
    () => [],
  );
  return names.filter(isTerramateFile).flatMap((name) => readConfig(source, childOf(directory, name)));
});

function readConfig({ tree }: InputSource, path: string): ConfigFile[] {
  const name = nameIn(tree, path);
  const text =
    tree.entry(path)?.status === "ignored"
      ? ""
      : unlessUnreadable<string | Error>(
          () => readText(tree, path) ?? "",
          (error) => error,
        );
  if (typeof text !== "string") return [{ body: parse("", "empty.hcl").body, at: () => name, error: text.message }];
  // Most files hold only globals and code to generate.
  if (!/^\s*(stack|terramate)\s*\{/m.test(text)) return [];
  const file = parse(text, `${name}.hcl`);
  const [fault] = /^\s*stack\s*\{/m.test(text) ? file.diagnostics : [];
  const at = (offset: number): string => `${name}:${positionOf(file, offset).line}`;
  return [{ body: file.body, at, ...(fault && { error: `${name}:${fault.line}:${fault.column}: ${fault.message}` }) }];
}

/** A `stack` block sees no globals. It has the engine's functions, each with `tm_` before its name. */
function scopeFor(source: InputSource, directory: string, at: string): Scope {
  const engine: Scope = {
    variable: () => undefined,
    call(name, args) {
      const collector = new InputCollector(new RecordingReader(source), defaultStackSettings());
      return callReader({ collector, bases: [directory], at, wanted: true, dormant: false }, name, args);
    },
  };
  return {
    variable: () => undefined,
    call(name, values, node) {
      const args = values.map((_, index): Expression => ({ kind: "variable", name: `${index}`, start: 0, end: 0 }));
      const plain = { ...node, name: name.replace(/^tm_/, ""), args, expands: false };
      return evaluate(plain, bind(engine, Object.fromEntries(values.entries())));
    },
  };
}
