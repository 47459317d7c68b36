import { posix } from "node:path";
import { UserError } from "../base/errors.ts";
import { groupBy } from "../base/group-by.ts";
import { unlessUnreadable } from "../fleet/inputs/unreadable.ts";
import { follow, nameIn, type Tree } from "../git/tree.ts";
import type { Block, Expression, HclFile } from "../hcl/ast.ts";
import { isModuleFile, isOverrideFile } from "../hcl/module-files.ts";
import { parse } from "../hcl/parse.ts";
import { attributeOf, blocksOf } from "../hcl/walk.ts";
import { callersIn, type Passed } from "./callers.ts";
import { isOutside, submoduleOf, whyReadOnly } from "./read-only.ts";

/** One configuration file, however many symlinks lead to it. */
export interface SourceFile {
  /** Where it really is, relative to the fleet's root. */
  path: string;
  /** Its own name and those of the symlinks, as far as they are in the fleet. */
  names: string[];
  file: HclFile;
  /** Why it must not be edited. */
  readOnlyReason: string | undefined;
  /** The submodule that it lies in, whose files no commit of this repository can change. */
  submodule?: string | undefined;
  module: Module;
}

/** What a resource can see of the files beside it. */
export interface Module {
  /** The expression of `local.name`, or the default of `var.name`. */
  definition(root: "local" | "var", name: string): Expression | undefined;
  /** What the repository gives `var.name`, in calls of the module, var files and Terragrunt's `inputs`. */
  passed(name: string): Passed<Module>[];
  /** The blocks of override files that amend a resource, in the order that the engine merges them. */
  overrides(resource: Block): Override[];
}

interface Override {
  path: string;
  block: Block;
}

/** A tree's configuration files, each parsed once for as long as it is kept. */
export interface SourceFiles {
  /** The names of the tracked ones. */
  tracked: string[];
  read(names: readonly string[]): SourceFile[];
  /** As `read`, but it keeps the files of only one directory at a time, so that a fleet of any size fits in memory. */
  each(names: readonly string[]): Iterable<SourceFile>;
  inDirectory(directory: string): SourceFile[];
}

export function sourceFilesOf(tree: Tree): SourceFiles {
  const present = tree.files().filter(isModuleFile);
  const tracked = present.filter((name) => tree.entry(name)?.status === "tracked");
  const byPath = new Map<string, SourceFile>();
  const modules = new Map<string, Module>();
  const passedTo = callersIn(tree, moduleIn);
  const symlinks = tracked.filter((name) => tree.entry(name)?.type === "symlink");
  const links = groupBy(symlinks, fileBehind);

  /** A file that cannot be read is an error of its own, like one that does not parse. */
  function load(name: string): SourceFile[] {
    return unlessUnreadable(
      () => loadFile(name),
      ({ message }) => {
        const file = { ...parse("", name), diagnostics: [{ file: name, line: 1, column: 1, message }] };
        return [
          {
            path: name,
            names: [name],
            file,
            readOnlyReason: message,
            module: moduleOf(
              () => [],
              () => [],
            ),
          },
        ];
      },
    );
  }

  function loadFile(name: string): SourceFile[] {
    const { path: absolute, entry, links: followed } = follow(tree, name);
    if (entry === undefined && followed.length > 0) {
      throw new UserError(`it is a symlink to ${nameIn(tree, absolute)}, which does not exist`);
    }
    if (entry?.type !== "file") return [];
    const known = byPath.get(absolute);
    if (known) return [known];
    const path = isOutside(tree, absolute) ? name : nameIn(tree, absolute);
    const bytes = tree.read(absolute);
    const file = { ...parse(bytes.toString("utf8"), name), filename: path };
    const directory = posix.dirname(isModuleFile(path) ? path : name);
    const module = moduleIn(directory);
    const readOnlyReason = whyReadOnly(tree, absolute, bytes, name);
    const names = [...new Set([path, name, ...(links.get(absolute) ?? [])])];
    const source = { path, names, file, readOnlyReason, submodule: submoduleOf(tree, absolute), module };
    byPath.set(absolute, source);
    return [source];
  }

  function moduleIn(directory: string): Module {
    const module =
      modules.get(directory) ??
      moduleOf(
        () => inDirectory(directory),
        (name) => passedTo(directory, name),
      );
    modules.set(directory, module);
    return module;
  }

  function read(names: readonly string[]): SourceFile[] {
    return [...new Set([...new Set(names)].flatMap(load))];
  }

  function* each(names: readonly string[]): Generator<SourceFile> {
    const given = new Set<string>();
    let directory: string | undefined;
    for (const name of names) {
      const file = fileBehind(name);
      if (given.has(file)) continue;
      given.add(file);
      if (posix.dirname(name) !== directory) for (const kept of [byPath, modules]) kept.clear();
      directory = posix.dirname(name);
      yield* load(name);
    }
  }

  /** The name itself, where it leads to no file. */
  function fileBehind(name: string): string {
    const found = unlessUnreadable(
      () => follow(tree, name),
      () => undefined,
    );
    return found?.entry?.type === "file" ? found.path : name;
  }

  function inDirectory(directory: string): SourceFile[] {
    const { path, entry } = follow(tree, directory);
    const names = entry?.type === "directory" ? tree.children(path).map((name) => nameIn(tree, `${path}/${name}`)) : [];
    return read(names.filter((name) => isModuleFile(name) && tree.entry(name)?.status !== "ignored"));
  }

  return { tracked, read, each, inDirectory };
}

interface ModuleIndex {
  definitions: Map<string, Expression>;
  overrides: Map<string, Override[]>;
}

function moduleOf(siblings: () => SourceFile[], passed: Module["passed"]): Module {
  let index: ModuleIndex | undefined;
  const indexed = (): ModuleIndex => (index ??= indexModule(siblings()));
  return {
    definition: (root, name) => indexed().definitions.get(`${root}.${name}`),
    passed,
    overrides: (resource) => indexed().overrides.get(resource.labels.join(".")) ?? [],
  };
}

function indexModule(sources: SourceFile[]): ModuleIndex {
  const { definitions, overrides }: ModuleIndex = { definitions: new Map(), overrides: new Map() };
  for (const { path, file } of sources.toSorted(
    (a, b) => Number(isOverrideFile(a.path)) - Number(isOverrideFile(b.path)),
  )) {
    for (const { name, value } of blocksOf(file.body, "locals").flatMap((block) => block.body.attributes)) {
      definitions.set(`local.${name}`, value);
    }
    for (const { labels, body } of blocksOf(file.body, "variable")) {
      const preset = attributeOf(body, "default");
      if (preset) definitions.set(`var.${labels[0]}`, preset.value);
    }
    for (const block of isOverrideFile(path) ? blocksOf(file.body, "resource") : []) {
      const address = block.labels.join(".");
      overrides.set(address, [...(overrides.get(address) ?? []), { path, block }]);
    }
  }
  return { definitions, overrides };
}
