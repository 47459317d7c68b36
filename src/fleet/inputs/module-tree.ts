/** Follows a root module through its module calls, and counts what each instance reads. */
import { posix, resolve } from "node:path";
import { UserError } from "../../base/errors.ts";
import { follow, isWithin } from "../../git/tree.ts";
import type { Block, Expression } from "../../hcl/ast.ts";
import { evaluate, type Scope } from "../../hcl/evaluate.ts";
import { alternatives, choice, lazy, object, textOf, unknown, type Value } from "../../hcl/value.ts";
import { attributeOf } from "../../hcl/walk.ts";
import { backendIn, workspaceOf } from "../state/references.ts";
import { countChart, countMentions, countPath } from "./arguments.ts";
import type { InputCollector } from "./collector.ts";
import { commandText, countCommand } from "./commands.ts";
import { memoized } from "./memo.ts";
import { gatherModuleFiles, type Module, type ModuleFile, mergeModule } from "./module.ts";
import { callReader, eachPath, placesOf, type Reading } from "./reads.ts";
import { repeat } from "./repeat.ts";
import { remoteModule } from "./requirements.ts";
import { programScope } from "./scope.ts";
import { isLocalSource, mentionedVariable, repetitionsOf, type Site } from "./sites.ts";
import { type Assignments, valueOfVariable } from "./variables.ts";

/** What all instances in one stack share. */
interface Walk {
  collector: InputCollector;
  bases: readonly string[];
  modules: Map<string, Module>;
  /** Modules that read the same files whatever their arguments. One visit is enough. */
  settled: Set<string>;
  instances: number;
}

interface Instance {
  walk: Walk;
  module: Module;
  /** `path.module`. */
  path: string;
  /** The real directories from the root module down to this one. */
  chain: string[];
  dormant: boolean;
  /** Whether an argument has been read. */
  readsArguments: boolean;
  names: Record<string, Value>;
}

type Start = Omit<Instance, "names" | "readsArguments">;

const MAX_INSTANCES = 50_000;

export function gatherModuleTree(collector: InputCollector, bases: string[], module: Module, given: Assignments): void {
  const walk: Walk = { collector, bases, modules: new Map(), settled: new Set(), instances: 0 };
  const root = instantiate({ walk, module, path: ".", chain: bases, dormant: false }, given);
  visit(root);
  collector.states.backends = (module.backends.get("") ?? []).map(({ item, file }) =>
    backendIn(item, scopeOf(root, file)),
  );
}

function instantiate(start: Start, given: Assignments): Instance {
  const { walk, module } = start;
  if (++walk.instances > MAX_INSTANCES) throw new UserError(`it has more than ${MAX_INSTANCES} module instances`);
  const instance: Instance = { ...start, readsArguments: false, names: {} };
  instance.names = {
    path: object([
      ["module", start.path],
      ["root", "."],
      ["cwd", choice([...walk.bases])],
    ]),
    var: memoized("var", (name) => {
      instance.readsArguments = true;
      return anyDefinition(module.variables.get(name), ({ item }) => valueOfVariable(item, given(name, item)));
    }),
    local: memoized("local", (name) =>
      anyDefinition(module.locals.get(name), ({ item, file }) => evaluate(item, scopeOf(instance, file))),
    ),
    module: memoized("module", (name) =>
      anyDefinition(module.calls.get(name), ({ item, file }) => outputsOf(instance, item, file)),
    ),
    terraform: memoized("terraform", (name) => (name === "workspace" ? workspaceOf(walk.collector) : undefined)),
  };
  return instance;
}

function anyDefinition<Item>(definitions: Item[] | undefined, value: (item: Item) => Value): Value | undefined {
  return definitions && choice(definitions.map(value));
}

function readingAt({ walk, dormant }: Instance, file: ModuleFile, offset: number): Reading {
  const at = `${file.shown}:${file.outline.lineOf(offset)}`;
  return { collector: walk.collector, bases: walk.bases, at, wanted: true, dormant };
}

function scopeOf(instance: Instance, file: ModuleFile): Scope {
  return {
    variable: (name) => (Object.hasOwn(instance.names, name) ? instance.names[name] : resourceAt(instance, name)),
    call: (name, args, node) => callReader(readingAt(instance, file, node.start), name, args),
  };
}

/** Of a resource, only the name of a file that it writes is known beforehand, as in `local_file.key.filename`. */
function resourceAt(instance: Instance, reference: string): Value {
  const { products } = instance.module;
  const product = products.find(({ name }) => name === reference);
  if (product) return evaluate(product.expression, scopeOf(instance, product.file));
  const complete = reference.split(".").length >= (reference.startsWith("data") ? 3 : 2);
  if (complete && !products.some(({ name }) => name.startsWith(`${reference}.`))) {
    return unknown(`${reference} is known only to the engine`);
  }
  return lazy((name) => resourceAt(instance, `${reference}.${name}`));
}

function visit(instance: Instance): void {
  const { walk, module } = instance;
  if (!instance.dormant)
    walk.collector.observe?.(module.files.map((file) => ({ name: file.shown, scope: scopeOf(instance, file) })));
  // A stack passes the same few variables to all of its modules, and only the first mention of each adds anything.
  const mentioned = new Set<string>();
  for (const file of module.files) {
    for (const site of file.outline.sites) {
      const variable = mentionedVariable(site);
      if (variable !== undefined && mentioned.has(variable)) continue;
      if (variable !== undefined) mentioned.add(variable);
      repeat(scopeOf(instance, file), site.within, (scope, dormant) => {
        const reading = { ...readingAt(instance, file, site.expression.start), dormant: dormant || instance.dormant };
        countSite(instance, site, scope, reading);
      });
    }
  }
  for (const { item, file } of [...module.calls.values()].flat()) {
    repeat(scopeOf(instance, file), repetitionsOf(item), (scope, dormant) => {
      for (const child of childrenOf(instance, item, file, scope, dormant)) {
        const key = `${child.path} ${child.chain.at(-1)}`;
        if (walk.settled.has(key)) continue;
        visit(child);
        if (!child.readsArguments && !child.dormant) walk.settled.add(key);
      }
    });
  }
}

function countSite(instance: Instance, { use, expression }: Site, outer: Scope, reading: Reading): void {
  const { collector, bases } = reading;
  const wanted = use.kind === "read" ? use.nested : use.kind !== "mention";
  const scope: Scope = { ...outer, call: (name, args) => callReader({ ...reading, wanted }, name, args) };
  const optional = (other: Expression | undefined): Value => (other ? evaluate(other, scope) : null);
  const value = evaluate(expression, scope);
  if (use.kind === "path") countPath(reading, value);
  else if (use.kind === "mention") countMentions(reading, value);
  else if (use.kind === "chart") countChart(reading, value, optional(use.repository));
  else if (use.kind === "product") {
    markProducts(reading, value);
    // Only a backend's own files belong to no resource.
    collector.writesInPlace ||= use.address !== "" && !reading.dormant;
  } else if (use.kind === "state" && !reading.dormant) {
    collector.states.reads.push({ backend: value, config: optional(use.config), workspace: optional(use.workspace) });
  } else if (use.kind === "command") {
    const directories: string[] = [];
    eachPath(reading, optional(use.directory) ?? ".", (candidates) => directories.push(...candidates));
    const interpreter = commandText(optional(use.interpreter)).replace(/^(\S*\/)?(env )?(ba|da|z)?sh( -\w+)*$/, "");
    const text = `${interpreter} ${commandText(value)}`;
    const homes = bases.map((base) => resolve(base, instance.path));
    countCommand(collector, { text, directories, at: reading.at }, homes);
  }
}

/** A resource that is switched off writes nothing, and its path is then often empty, which would cover the stack. */
function markProducts({ collector, bases, dormant }: Reading, value: Value): void {
  if (dormant) return;
  for (const written of alternatives(value).filter((option) => typeof option === "string")) {
    for (const base of bases) {
      const { path } = follow(collector.tree, resolve(base, written));
      if (![base, ...collector.modules].some((home) => isWithin(path, home))) collector.products.add(path);
    }
  }
}

/** The local modules that a call can mean: one, unless OpenTofu computes its source. */
function childrenOf(parent: Instance, call: Block, file: ModuleFile, scope: Scope, dormant: boolean): Instance[] {
  const { walk } = parent;
  const reading = readingAt(parent, file, call.start);
  const source = attributeOf(call.body, "source")?.value;
  const given: Assignments = (name) => {
    const argument = attributeOf(call.body, name);
    return argument && evaluate(argument.value, scope);
  };
  return alternatives(source ? evaluate(source, scope) : "").flatMap((option) => {
    const text = textOf(option);
    const start = typeof text === "string" ? text : (text.pieces[0] ?? "");
    if (!isLocalSource(start)) walk.collector.downloadsModules = true;
    if (!isLocalSource(start) && start !== "") {
      const version = attributeOf(call.body, "version")?.value;
      const value = version && evaluate(version, scope);
      walk.collector.require(remoteModule(start, typeof value === "string" ? value : undefined));
    }
    if (!isLocalSource(start) && (start !== "" || typeof text === "string")) return [];
    if (typeof text !== "string") {
      const pieces = [start && `${parent.path}/${start}`, ...text.pieces.slice(1), ""];
      eachPath({ ...reading, dormant: false }, { ...text, pieces }, () => null);
      return [];
    }
    const found = modulesAt(parent, text.replaceAll("\\", "/"), reading.at, `module "${call.labels[0]}"`);
    return found.map((one) => instantiate({ walk, ...one, dormant: dormant || parent.dormant }, given));
  });
}

function modulesAt(parent: Instance, source: string, at: string, call: string): Omit<Start, "walk" | "dormant">[] {
  const { collector, bases, modules } = parent.walk;
  const via = `${call} at ${at}`;
  const written = posix.isAbsolute(source) ? source : posix.join(parent.path, source);
  const places = placesOf(bases, written).map((place) => collector.reach(place, via));
  collector.needs(places);
  const found = places.filter(({ entry }) => entry?.type === "directory");
  if (places.some(({ entry }) => entry?.type === "submodule")) {
    for (const base of bases) collector.widen(programScope(base), at, `${call} lies in a submodule that is not here`);
  } else if (found.length === 0 && !collector.prepared) {
    collector.errors.add(`${at}: the source of ${call}, ${source}, is not a directory`);
  }
  return found.flatMap(({ path: directory, links }) => {
    if (parent.chain.includes(directory)) {
      collector.errors.add(`${at}: ${call} calls itself, through ${source}`);
      return [];
    }
    const module =
      modules.get(directory) ??
      mergeModule(collector, gatherModuleFiles(collector, directory, collector.tree.children(directory), via));
    modules.set(directory, module);
    collector.modules.add(directory);
    collector.setup.add(`${parent.path} ${call} ${collector.name(directory)}`);
    // The engine resolves symlinks in a module's path, which changes what `..` means from there.
    const path = links.length > 0 ? posix.relative(bases.at(-1) ?? "", directory) : written.replace(/\/$/, "");
    return [{ module, path, chain: [...parent.chain, directory] }];
  });
}

function outputsOf(parent: Instance, call: Block, file: ModuleFile): Value {
  const name = `module.${call.labels[0]}`;
  const single = repetitionsOf(call).length === 0;
  const [child, ...others] = single ? childrenOf(parent, call, file, scopeOf(parent, file), false) : [];
  if (child === undefined || others.length > 0) return unknown(`${name} is known only to the engine`);
  return memoized(name, (output) =>
    anyDefinition(child.module.outputs.get(output), ({ item, file: home }) => {
      const value = attributeOf(item.body, "value")?.value;
      return value ? evaluate(value, scopeOf(child, home)) : null;
    }),
  );
}
