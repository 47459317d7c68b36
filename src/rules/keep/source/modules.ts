/** Finds a resource's block, in the frame that one instance of it sees: its variables, its locals and its `each`. */
import { basename, posix, resolve } from "node:path";
import type { Block } from "../../../hcl/ast.ts";
import { parsePath } from "../../../hcl/attribute-path.ts";
import { isModuleFile, isOverrideFile } from "../../../hcl/module-files.ts";
import { attributeOf, blocksOf } from "../../../hcl/walk.ts";
import { blockOrigin } from "./blocks.ts";
import { setOf } from "./calls.ts";
import { type Draft, hclOf, placeIn, type Source } from "./draft.ts";
import { follow } from "./expressions.ts";
import { type Frame, overridable, withNames } from "./frame.ts";
import {
  type MapOrigin,
  memberIn,
  namespace,
  type Origin,
  opaque,
  type Place,
  refuse,
  textIn,
  typedLike,
  valueIn,
} from "./origin.ts";
import { type Root, rootArguments } from "./root-variables.ts";

/** A value of each type that a provider may hold as text. */
const MODELS = new Map(Object.entries({ number: 0, bool: false }));

/** A block, with what its expressions can see. */
export interface Located {
  block: Block;
  frame: Frame;
}

export interface Instance extends Located {
  /** Its `count` or `for_each` key. */
  key: string | number | undefined;
  /** The files of its module. */
  siblings: Source[];
  /** The `data` blocks of this type in its module. */
  dataSources(type: string): Located[];
}

interface Module {
  /** From the root module. A remote module has none. */
  path: string | undefined;
  /** The names of the calls that lead to it. */
  calls: string[];
  sources: Source[];
  /** The top-level blocks with this type and these labels. Those of override files come last. */
  find(type: string, ...labels: string[]): Located[];
}

interface Site {
  draft: Draft;
  root: Root;
}

/** Refuses an address whose block is not in the repository, or is amended by an override file. */
export function instanceAt(draft: Draft, root: Root, address: string): Instance {
  const site = { draft, root };
  let module = openModule(site, { path: ".", calls: [] }, rootArguments(draft, root));
  let at: Place = { file: module.sources[0]?.filename ?? root.name, line: 1 };
  for (const { type, name, key } of segmentsOf(address)) {
    const [found, override] = type === "module" ? module.find(type, name) : module.find("resource", type, name);
    if (found === undefined) break;
    if (override) refuse(placeOf(override), `an override file amends ${type}.${name}`);
    const located = keyed(found, key);
    const { sources: siblings, find } = module;
    if (type !== "module") return { ...located, key, siblings, dataSources: (kind) => find("data", kind) };
    at = placeOf(found);
    module = childOf(site, module, located) ?? refuse(at, `module ${name} is not in this repository`);
  }
  return refuse(at, "its block is in no file of this repository");
}

export function placeOf({ block, frame }: Located): Place {
  return placeIn(frame.source, block.start);
}

/** What a block's `for_each` goes through, by key. */
export function forEachOf({ block, frame }: Located): Origin | undefined {
  const expression = attributeOf(block.body, "for_each")?.value;
  return expression && setOf(follow(expression, frame));
}

function segmentsOf(address: string): { type: string; name: string; key?: string | number }[] {
  const segments: ReturnType<typeof segmentsOf> = [];
  for (const step of parsePath(address) ?? []) {
    const last = segments.at(-1);
    if (step.kind === "each") continue;
    if (last && (step.kind === "index" || step.quoted)) last.key = step.kind === "index" ? step.index : step.name;
    else if (step.kind === "name" && last?.name === "") last.name = step.name;
    else if (step.kind === "name") segments.push({ type: step.name, name: "" });
  }
  return segments;
}

function keyed(located: Located, key: string | number | undefined): Located {
  if (key === undefined) return located;
  const at = placeOf(located);
  const own = opaque(at, "the value is the key of the instance", () => key);
  const collection = forEachOf(located);
  const each = namespace(at, (name) => (name === "key" ? own : collection && memberIn(collection, String(key))));
  return { ...located, frame: withNames(located.frame, collection ? { each } : { count: namespace(at, () => own) }) };
}

function childOf(site: Site, parent: Module, call: Located): Module | undefined {
  const given = blockOrigin(call.block, call.frame);
  const source = textIn(given.get("source")) ?? "";
  const path = parent.path !== undefined && /^\.\.?\//.test(source) ? posix.join(parent.path, source) : undefined;
  const calls = [...parent.calls, ...call.block.labels];
  return path !== undefined || site.root.installed ? openModule(site, { path, calls }, given) : undefined;
}

function openModule(site: Site, { path, calls }: Pick<Module, "path" | "calls">, given: MapOrigin): Module {
  const { draft, root } = site;
  const sources = sourcesIn(site, path, calls);
  const frameOf = (source: Source): Frame => ({
    draft,
    source,
    bases: root.directories,
    follow,
    name: (name) => names.get(name),
  });
  const find: Module["find"] = (type, ...labels) =>
    sources.flatMap((source) =>
      blocksOf(hclOf(source).body, type)
        .filter((block) => labels.every((label, index) => block.labels[index] === label))
        .map((block) => ({ block, frame: frameOf(source) })),
    );
  const module = { path, calls, sources, find };
  const { at } = given;
  const names = new Map<string, Origin>([
    ["local", namespace(at, (name) => argumentIn(find("locals"), name))],
    ["var", namespace(at, (name) => variable(find("variable", name), name, given))],
    [
      "path",
      namespace(at, (name) =>
        opaque(at, `the value is path.${name}`, () => (name === "module" ? (path ?? calls.join(".")) : ".")),
      ),
    ],
    ["module", namespace(at, (name) => outputsOf(site, module, name))],
  ]);
  return module;
}

/** Terragrunt lays a unit's files over those of its source, and OpenTofu reads `main.tofu` in place of `main.tf`. */
function sourcesIn({ draft, root }: Site, path: string | undefined, calls: string[]): Source[] {
  const files = new Map<string, Source | undefined>(
    root.installed?.get(calls.join("."))?.map((file) => [basename(file.filename), file]),
  );
  for (const directory of path === undefined ? [] : root.directories.toReversed().map((base) => resolve(base, path))) {
    for (const name of draft.list(directory).filter(isModuleFile))
      files.set(name, draft.open(resolve(directory, name)));
  }
  return [...files]
    .filter(([name]) => !name.includes(".tf") || !files.has(name.replace(/\.tf(?=(\.json)?$)/, ".tofu")))
    .sort(([a], [b]) => Number(isOverrideFile(a)) - Number(isOverrideFile(b)))
    .flatMap(([, file]) => file ?? []);
}

/** The last block to set it wins, as an override file does. */
function argumentIn(blocks: Located[], name: string): Origin | undefined {
  const holder = blocks.findLast(({ block }) => attributeOf(block.body, name));
  return holder && blockOrigin(holder.block, holder.frame).get(name);
}

function variable(declarations: Located[], name: string, given: MapOrigin): Origin | undefined {
  const [declaration] = declarations;
  if (declaration === undefined) return undefined;
  const preset = argumentIn(declarations, "default");
  const passed = given.get(name);
  const isNull = passed?.kind === "scalar" && passed.value === null;
  const usesDefault = passed === undefined || (isNull && textIn(argumentIn(declarations, "nullable")) === "false");
  const override = passed?.set ?? ((value) => given.add(name, value));
  const origin = usesDefault ? preset && overridable(declaration.frame, preset, override) : passed;
  if (textIn(argumentIn(declarations, "sensitive")) === "true") {
    return opaque(placeOf(declaration), `var.${name} is sensitive`, () => valueIn(origin));
  }
  if (origin === undefined) return opaque(placeOf(declaration), `var.${name} is set outside the repository`);
  return withDeclaredType(origin, declaration.block);
}

/** A `null` has no type for a new value to follow, but its variable may have one. */
function withDeclaredType(origin: Origin, { body }: Block): Origin {
  const type = attributeOf(body, "type")?.value;
  const model = type?.kind === "variable" ? MODELS.get(type.name) : undefined;
  if (origin.kind !== "scalar" || origin.value !== null || model === undefined) return origin;
  return { ...origin, set: (value) => origin.set?.(typedLike(model, value)) };
}

function outputsOf(site: Site, parent: Module, name: string): Origin | undefined {
  const [call] = parent.find("module", name);
  const child = call && childOf(site, parent, call);
  return child && namespace(placeOf(call), (output) => argumentIn(child.find("output", output), "value"));
}
