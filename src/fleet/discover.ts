/** Decides which directories are stacks. */
import { basename, dirname, resolve } from "node:path";
import { sha256 } from "../base/digest.ts";
import { STACK_FILE } from "../engine/terragrunt/copies.ts";
import { childOf, follow, isWithin, nameIn, type Tree } from "../git/tree.ts";
import { isModuleFile } from "../hcl/module-files.ts";
import type { RemoteCopies } from "../ledger/records.ts";
import { FleetCache } from "./cache.ts";
import { type Examined, examine, planSettings } from "./examine.ts";
import { matchesDirectory, matchesPlace, normalPath } from "./globs.ts";
import { innerFleetOf, innerFleetsIn } from "./inner-fleets.ts";
import { isCiphertext } from "./inputs/content.ts";
import { holdsEngineWritten, isSampleOrLibrary, UNIT_FILES } from "./inputs/file-names.ts";
import { outlineOfText, type Summary } from "./inputs/outline.ts";
import { InputSource, RecordingReader } from "./inputs/source.ts";
import { unlessUnreadable } from "./inputs/unreadable.ts";
import { type DeclaredStack, stacksDeclaredIn } from "./settings/deployments.ts";
import type { Settings } from "./settings/schema.ts";
import { codeSharedWith } from "./shared-code.ts";
import type { Generation } from "./stack.ts";
import { FILTER_FILES } from "./terragrunt/filters.ts";
import { checkCommittedCopies } from "./terragrunt/stacks/committed.ts";
import { GeneratedUnits } from "./terragrunt/stacks/generated-units.ts";
import { examineGenerated } from "./terragrunt/stacks/origins.ts";
import { isTerramateFile, type TerramateStack, terramateProject } from "./terramate/project.ts";
import { withToolFiles } from "./tool-files.ts";

export interface Discovered extends DeclaredStack {
  examined: Examined;
  /** The directories that Terramate runs before it. Like `generation`, it is added when the stacks are put in order. */
  after?: string[];
  generation?: Generation[];
}

export interface Discovery {
  /** Sorted by path. */
  stacks: Discovered[];
  /** The ids and directories of what would be stacks but for `exclude`, or for lying in another fleet. */
  excluded: Set<string>;
  /** By the root of each fleet below this one, those of its stacks that `exclude` does not name. */
  innerFleets: Map<string, string[]>;
  /** Directories with module files that are neither a stack nor anybody's module. */
  unused: string[];
  /** Directories with a backend that are no stack only because they are used as a module. */
  backendModules: string[];
  remoteCopies: RemoteCopies;
  generated: GeneratedUnits;
  /** The directories that have a terragrunt.stack.hcl, and those that have one of Terragrunt's filter files. */
  stackDirectories: string[];
  filterDirectories: string[];
  terramate: TerramateStack[];
  /** Whether a directory is excluded, or lies in another fleet. */
  isLeftOut(directory: string): boolean;
  source: InputSource;
  warnings: string[];
}

export const WHAT_IS_A_STACK =
  "A stack is a directory with a terragrunt.hcl, or one that declares a `backend` or `cloud` block and is nobody's " +
  "module. For a root module with no backend, name its directory under `include` in holdfast.yaml.";

/** The ids of a tree's stacks. */
export function stackPaths(tree: Tree, settings: Settings, env: NodeJS.ProcessEnv = {}): string[] {
  return discover(tree, settings, env).stacks.map(({ path }) => path);
}

export function discover(tree: Tree, settings: Settings, env: NodeJS.ProcessEnv): Discovery {
  const cache = FleetCache.of(tree);
  const source = new InputSource(tree, env, cache);
  const { units, roots, stackFiles, filterFiles, terramateFiles } = candidatesIn(tree);
  const generated = new GeneratedUnits(source, settings, stackFiles);
  const listed = settings.include.map(normalPath);
  for (const paths of [units, roots]) {
    for (const path of paths) if (generated.covers(path) && !listed.includes(path)) paths.delete(path);
  }
  for (const path of generated.units.keys()) units.add(path);
  const terramate = terramateProject(source, terramateFiles);
  const backends = new Set(
    terramate.generatesBackends ? [] : terramate.stacks.map(({ directory }) => nameIn(tree, directory)),
  );
  const called = new Set<string>();
  const inert = new Set<string>();
  const examinedIn = new Map<string, Discovered[]>();
  const stacksIn = (directory: string): Discovered[] =>
    examinedIn.get(directory) ??
    stacksDeclaredIn(tree, settings, directory).map((stack) => ({
      ...stack,
      examined: examineStack(source, settings, stack, generated, cache),
    }));
  for (const path of roots) {
    const directory = directoryOf(tree, path);
    const summaries = summariesOf(source, directory);
    if (summaries.every((summary) => summary.inert)) inert.add(path);
    for (const summary of summaries) {
      if (summary.backend || (summary.broken && !isSampleOrLibrary(path))) backends.add(path);
      for (const written of summary.sources) called.add(resolve(directory, written));
    }
    // It may yet turn out to be somebody's module, but now its files are at hand, and later they would be parsed again.
    if (units.has(path) || (backends.has(path) && !called.has(directory))) examinedIn.set(path, stacksIn(path));
  }
  const modules = new Set([...called].map((directory) => realPath(tree, directory)));
  const isModule = (path: string): boolean => modules.has(directoryOf(tree, path));
  const isNamed = (path: string): boolean => matchesDirectory(settings.include, path);
  const found = [...new Set([...units, ...roots])]
    .filter((path) => units.has(path) || isNamed(path) || (backends.has(path) && !isModule(path)))
    .sort()
    .flatMap(stacksIn);

  for (const { directory, examined } of found) {
    for (const module of examined.modules) if (module !== directoryOf(tree, directory)) modules.add(module);
  }
  const shared = sharedConfigs(tree, found);
  const upstream = new Set(found.flatMap(({ examined }) => examined.edges.map((edge) => edge.path)));
  const readers = found.some(({ directory }) => inert.has(directory) && !units.has(directory)) ? found : [];
  const linked = new Set(readers.flatMap(({ directory, examined }) => codeSharedWith(directory, examined.inputs)));
  const stacks = found.filter(({ directory: path, examined }) => {
    if (examined.kind === "terraform")
      return isNamed(path) || !(isModule(path) || (inert.has(path) && linked.has(path)));
    const isUnit = examined.runnable || upstream.has(path);
    return (isUnit && !shared.has(path)) || listed.includes(path);
  });
  const innerRoots = innerFleetsIn(tree);
  const isLeftOut = (path: string): boolean => isExcluded(settings, path) || !!innerFleetOf(innerRoots, path);
  const left = new Set(stacks.filter((stack) => isLeftOut(stack.directory) || matchesPlace(settings.exclude, stack)));
  const innerFleets = new Map<string, string[]>();
  for (const { path, directory } of left) {
    const root = innerFleetOf(innerRoots, directory);
    if (root !== undefined && !innerFleets.has(root)) innerFleets.set(root, []);
    if (root !== undefined && !isExcluded(settings, directory)) innerFleets.get(root)?.push(path);
  }
  const known = new Set(found.map(({ directory }) => directory));
  const { warnings, remoteCopies } = checkCommittedCopies(
    source,
    stackFiles.filter((file) => !isLeftOut(dirname(file)) && !generated.standsFor(file)),
    (copy) => generated.covers(copy),
  );
  return {
    stacks: stacks.filter((stack) => !left.has(stack)),
    excluded: new Set([...left].flatMap(({ path, directory }) => [path, directory])),
    generated,
    stackDirectories: stackFiles.map(dirname),
    filterDirectories: [...new Set(filterFiles.map(dirname))],
    terramate: terramate.stacks,
    isLeftOut,
    innerFleets,
    unused: [...roots].filter((path) => !known.has(path) && !isModule(path) && !isLeftOut(path)),
    backendModules: [...backends].filter((path) => isModule(path) && !isNamed(path) && !units.has(path)),
    source,
    remoteCopies,
    warnings: [...warnings, ...cache.save()],
  };
}

function directoryOf(tree: Tree, path: string): string {
  return path === "." ? tree.root : childOf(tree.root, path);
}

/** Excluding a directory excludes all below it, but for the root, which may be a stack itself. */
function isExcluded(settings: Settings, path: string): boolean {
  if (matchesDirectory(settings.exclude, path)) return true;
  return path.includes("/") && isExcluded(settings, dirname(path));
}

/** The directories that may be stacks, and the files that say more about them. */
interface Candidates {
  units: Set<string>;
  roots: Set<string>;
  stackFiles: string[];
  filterFiles: string[];
  terramateFiles: string[];
}

function candidatesIn(tree: Tree): Candidates {
  const found: Candidates = { units: new Set(), roots: new Set(), stackFiles: [], filterFiles: [], terramateFiles: [] };
  let lastRoot: string | undefined;
  for (const file of tree.files()) {
    if (!/\.(tf|tofu|hcl|json|tm|terragrunt-\w+)$/.test(file)) continue;
    const slash = file.lastIndexOf("/");
    const [name, path] = [file.slice(slash + 1), slash < 0 ? "." : file.slice(0, slash)];
    // A directory's files come in a row, and most of them are one more module file.
    if (path === lastRoot && name.endsWith(".tf")) continue;
    if (holdsEngineWritten(path)) continue;
    if (UNIT_FILES.includes(name)) found.units.add(path);
    else if (isModuleFile(name)) found.roots.add(path);
    else if (name === STACK_FILE) found.stackFiles.push(file);
    else if (FILTER_FILES.includes(name)) found.filterFiles.push(file);
    else if (isTerramateFile(name)) found.terramateFiles.push(file);
    if (isModuleFile(name)) lastRoot = path;
  }
  return found;
}

/** A file that cannot be read might declare a backend, and examining its directory will say what is wrong. */
function summariesOf(source: InputSource, directory: string): Summary[] {
  const unreadable = (): Summary[] => [{ hash: "", backend: true, broken: true, sources: [], inert: false }];
  const names = unlessUnreadable(
    () => source.children(directory),
    () => ["main.tf"],
  ).filter(isModuleFile);
  return names.flatMap((name) => unlessUnreadable(() => summaryOf(source, directory, name), unreadable));
}

function summaryOf(source: InputSource, directory: string, name: string): Summary[] {
  const { tree } = source;
  const link = childOf(directory, name);
  const own = tree.entry(link);
  const { path, entry } = own?.type === "symlink" ? follow(tree, link) : { path: link, entry: own };
  if (entry?.type !== "file") return [];
  const summary = source.summary(path, name);
  if (summary) return [summary];
  const content = tree.read(path);
  return isCiphertext(content) ? [] : [outlineOfText(content.toString("utf8"), name, "module")];
}

function realPath(tree: Tree, path: string): string {
  return unlessUnreadable(
    () => follow(tree, path).path,
    () => path,
  );
}

/** Directories whose terragrunt.hcl is there to be included: from below, or from anywhere if it has no code beside it. */
function sharedConfigs(tree: Tree, found: Discovered[]): Set<string> {
  const shared = new Set<string>();
  for (const { directory: path, examined } of found) {
    for (const file of examined.includes.filter((included) => UNIT_FILES.includes(basename(included)))) {
      const directory = dirname(file);
      const own = directoryOf(tree, path);
      if (directory === own || shared.has(nameIn(tree, directory))) continue;
      if (isWithin(directory, own) || !tree.children(directory).some(isModuleFile)) shared.add(nameIn(tree, directory));
    }
  }
  return shared;
}

/** A stack with all of its inputs, as the fleet has it. */
export function examineStack(
  source: InputSource,
  settings: Settings,
  stack: DeclaredStack,
  generated: GeneratedUnits,
  cache?: FleetCache,
): Examined {
  const examineIn = (view: InputSource, variant: string): Examined => {
    const examined = cache
      ? examineCached(view, cache, settings, { ...stack, path: stack.path + variant })
      : examine(new RecordingReader(view), stack.directory, stack.declared, settings.engine);
    for (const { hash } of view === source ? [] : examined.inputs) {
      const members = view.scopes.get(hash);
      if (members) source.scopes.set(hash, members);
    }
    return examined;
  };
  const unit = generated.units.get(stack.directory);
  if (!unit) return withToolFiles(examineIn(source, ""), source, stack, settings.engine);
  // What lies in a copy on disk may be left from an earlier revision, so version files count from the stack file upwards.
  const around = { ...stack, directory: dirname(unit.expansion.file) };
  return withToolFiles(examineGenerated(unit, examineIn), source, around, settings.engine);
}

function examineCached(source: InputSource, cache: FleetCache, settings: Settings, stack: DeclaredStack): Examined {
  const { path, directory, declared } = stack;
  const { inputs, ignoreInputs, siblingFiles } = declared;
  const key = sha256(
    JSON.stringify([planSettings(declared, settings.engine), directory, inputs, ignoreInputs, siblingFiles]),
  );
  const home = directoryOf(source.tree, directory);
  const valid = cache
    .traces(path)
    .find((trace) => trace.declared === key && answersTo(source, trace.questions, home) === trace.answers);
  if (valid) return valid.examined;
  const reader = new RecordingReader(source);
  const examined = examine(reader, directory, declared, settings.engine);
  const questions = reader.questions(home);
  const answers = examined.repeatable ? answersTo(source, questions, home) : undefined;
  if (answers !== undefined) cache.keepTrace(path, { declared: key, questions, answers, examined });
  return examined;
}

function answersTo(source: InputSource, questions: string[], home: string): string | undefined {
  return unlessUnreadable<string | undefined>(
    () => source.answers(questions, home),
    () => undefined,
  );
}
