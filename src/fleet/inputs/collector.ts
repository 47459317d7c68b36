import { basename, dirname } from "node:path";
import { type Followed, follow, isWithin, nameIn, type Tree } from "../../git/tree.ts";
import type { Scope as EvaluationScope } from "../../hcl/evaluate.ts";
import { LOCK_FILE } from "../../hcl/module-files.ts";
import { unknown, type Value } from "../../hcl/value.ts";
import type { Input, StackSettings, Widening } from "../stack.ts";
import type { StateReferences } from "../state/address.ts";
import { isCiphertext, readOutline } from "./content.ts";
import { holdsEngineWritten } from "./file-names.ts";
import { type Ignored, isIgnored } from "./ignored.ts";
import { type Dialect, type Outline, outlineOfText } from "./outline.ts";
import type { Requirement } from "./requirements.ts";
import { describeScope, programScope, type Scope } from "./scope.ts";
import { secretHash } from "./secret-hash.ts";
import type { RecordingReader } from "./source.ts";

/**
 * A scope with more files than this is listed as one input. Otherwise a shared module that widens would make the
 * fleet's inputs grow quadratically.
 */
const LISTED_MEMBERS = 200;
/**
 * How many ignored files get the slow hash. They are often secrets, but hashing a whole ignored build directory that
 * way would take too long.
 */
const SECRET_FILES = 16;
/** A file that counts in several ways keeps the kind that is sensitive to the most changes. */
const STRICTNESS: Partial<Record<Input["kind"], number>> = { glob: 0, hcl: 1, data: 2 };
/** The hash of a module file with nothing but comments, which is as good as no file. */
const BLANK = outlineOfText("", "blank.tf", "module").hash;
/** A pod's token is replaced about hourly. Like a provider's credentials in the environment, it is no input. */
const POD_TOKEN = /\/run\/secrets\/[^/]+\/serviceaccount\/token$/;
/** The kubelet keeps a mounted Secret's or ConfigMap's files behind links, in a folder named for when it wrote them. */
const VOLUME_VERSION = /\/\.\.(data|\d{4}(_\d\d){5}\.\d+)(?=\/)/;

/** Told of each instance of a module: its files' names, each with the scope that its expressions are evaluated in. */
export type ModuleObserver = (files: { name: string; scope: EvaluationScope }[]) => void;

/** The inputs of one stack, as they are found. Paths are absolute. */
export class InputCollector {
  readonly reader: RecordingReader;
  readonly tree: Tree;
  readonly settings: StackSettings;
  readonly errors = new Set<string>();
  /** The directories of the modules that the stack uses. */
  readonly modules = new Set<string>();
  /** Facts that `init` depends on. */
  readonly setup = new Set<string>();
  /** Files and directories that the stack writes itself. */
  readonly products = new Set<string>();
  /** Submodules that the engine would read from, and that are not checked out. */
  readonly absentSubmodules = new Set<string>();
  observe: ModuleObserver | undefined;
  /** The providers and remote modules that it asks for, each version once. */
  readonly requirements = new Map<string, Requirement>();
  ignored: Ignored[] = [];
  /** Files that a widened scope leaves out, since they are known to be there for another stack. */
  notGuessed: Ignored[] = [];
  readonly states: StateReferences = { backends: [], reads: [], variables: new Map(), obscured: false };
  /** Whether a run writes files of its own, other than state, where the stack lies. */
  writesInPlace = false;
  variableSetup = false;
  remoteState = false;
  downloadsModules = false;
  /** Whether a hook runs first, and so may fetch what is missing now. */
  prepared: boolean;
  readonly #files = new Map<string, Omit<Input, "name">>();
  readonly #others = new Map<string, Input>();
  readonly #scopes = new Map<string, { scope: Scope; via: string }>();
  readonly #widenings = new Map<string, Widening>();

  constructor(reader: RecordingReader, settings: StackSettings) {
    this.reader = reader;
    this.tree = reader.tree;
    this.settings = settings;
    this.prepared = settings.hooks.before.length > 0;
  }

  name(path: string): string {
    return isWithin(this.tree.top, path) ? nameIn(this.tree, path) : path.replace(VOLUME_VERSION, "");
  }

  require(requirement: Requirement): void {
    this.requirements.set(`${requirement.kind} ${requirement.source} ${requirement.version}`, requirement);
  }

  /** Resolves a path. The symlinks on the way count, and so does the commit of a submodule that hides the rest. */
  reach(path: string, via: string): Followed {
    const found = follow(this.tree, path);
    this.passed(found, via);
    return found;
  }

  passed({ path, entry, links }: Followed, via: string): void {
    for (const link of links) if (isWithin(this.tree.top, link)) this.#add(link, "data", this.tree.id(link), via);
    if (entry?.type === "submodule") this.#add(path, "data", this.tree.id(path), via);
  }

  /**
   * Notes the absent submodules among paths that the engine is known to read. Not for paths counted only as a
   * precaution.
   */
  needs(places: Followed[]): void {
    for (const { path, entry } of places) if (entry?.type === "submodule") this.absentSubmodules.add(this.name(path));
  }

  /** Counts a file by its bytes, or its absence. */
  data(path: string, via: string): Followed {
    const found = this.reach(path, via);
    if (found.entry?.type === "file") this.#add(found.path, "data", this.tree.id(found.path), via);
    else if (found.entry?.type !== "submodule") this.#add(found.path, "data", "absent", via);
    return found;
  }

  /** Counts only whether a file is there. */
  presence({ path, entry }: Followed, via: string): void {
    this.#add(path, "glob", entry ? "present" : "absent", via);
  }

  /** Counts an HCL file by its tokens. A syntax error becomes the stack's error. */
  hcl(path: string, dialect: Dialect, via: string): Outline | "absent" | "sealed" {
    const found = this.reach(path, via);
    this.needs([found]);
    if (found.entry?.type === "submodule") return "sealed";
    if (found.entry?.type !== "file") {
      this.#add(found.path, "hcl", "absent", via);
      return "absent";
    }
    const outline = readOutline(this.tree, found.path, dialect, basename(path), (_, real) => this.reader.text(real));
    this.#add(found.path, outline ? "hcl" : "data", outline?.hash ?? this.tree.id(found.path), via);
    return outline ? this.#checked(outline, found.path) : "sealed";
  }

  /**
   * As `hcl`, for a file whose content has to be analysed. A sealed one always widens the inputs to its directory, and
   * is also parsed if it is unlocked here.
   */
  code(path: string, dialect: Dialect, via: string): Outline | "absent" | "sealed" {
    const outline = this.hcl(path, dialect, via);
    if (outline !== "sealed") return outline;
    const found = follow(this.tree, path);
    const content = found.entry?.type === "file" ? this.tree.read(found.path) : undefined;
    this.variableSetup = true;
    this.states.obscured = true;
    this.widen(programScope(dirname(path)), `${this.name(path)}:1`, "git holds no readable text for this file");
    if (content === undefined || isCiphertext(content)) return outline;
    return this.#checked(outlineOfText(content.toString("utf8"), basename(path), dialect), found.path);
  }

  /** An environment variable as the engine will see it: `undefined` if it is not set. */
  variable(name: string, via: string): Value | undefined {
    if (Object.hasOwn(this.settings.envFrom, name)) return unknown(`${name} comes from a command`);
    if (Object.hasOwn(this.settings.env, name)) return this.settings.env[name];
    const value = this.reader.variable(name);
    if (value !== undefined) this.other({ name, kind: "variable", hash: secretHash(name, value), via });
    return value;
  }

  other(input: Input): void {
    if (!this.#others.has(input.name)) this.#others.set(input.name, input);
  }

  cover(scope: Scope, via: string): void {
    const key = JSON.stringify(scope);
    if (!this.#scopes.has(key)) this.#scopes.set(key, { scope, via });
  }

  widen(scope: Scope, at: string, reason: string): void {
    const described = describeScope(this.tree, scope);
    this.cover(scope, `widened at ${at}`);
    const key = `${reason} ${described}`;
    if (!this.#widenings.has(key)) this.#widenings.set(key, { at, reason, scope: described });
  }

  /** The hashes of the files and variables so far. */
  hashes(): string[] {
    return [...this.#files.values(), ...this.#others.values()].map(({ hash }) => hash);
  }

  finish(): { inputs: Input[]; widenings: Widening[] } {
    for (const { scope, via } of this.#scopes.values()) this.#expand(scope, via);
    let secrets = 0;
    const files = [...this.#files]
      .filter(([path]) => this.#counts(path))
      .sort(([a], [b]) => (a < b ? -1 : 1))
      .map(([path, input]): Input => {
        const secret = input.kind !== "glob" && this.tree.entry(path)?.status === "ignored" && secrets++ < SECRET_FILES;
        return { name: this.name(path), ...input, hash: secret ? secretHash("file", input.hash) : input.hash };
      });
    const others = [...this.#others.values()].sort((a, b) => (a.name < b.name ? -1 : 1));
    return { inputs: [...files, ...others], widenings: [...this.#widenings.values()] };
  }

  #expand(scope: Scope, via: string): void {
    const except =
      scope.counts === "program" || scope.counts === "guess" ? [...this.ignored, ...this.notGuessed] : this.ignored;
    const { files, hash } = this.reader.members(except.length > 0 ? { ...scope, except } : scope);
    // Whether a product exists yet must not decide how the scope is counted.
    const holdsProduct = [...this.products].some((product) =>
      scope.untracked ? isWithin(scope.directory, product) : files.has(product),
    );
    if (files.size > LISTED_MEMBERS && !holdsProduct) {
      const input: Input = { name: describeScope(this.tree, scope), kind: "glob", hash, via };
      this.#others.set(JSON.stringify(scope), input);
      return;
    }
    for (const [path, member] of files) {
      const known = this.#files.get(path);
      if (known?.kind === "hcl" && scope.counts !== "bytes") continue;
      this.#add(path, member === this.tree.id(path) ? "data" : "hcl", member, via);
    }
  }

  #counts(path: string): boolean {
    if (isIgnored(this.ignored, path)) return false;
    if (!isWithin(this.tree.top, path))
      return this.#files.get(path)?.hash !== "absent" && !POD_TOKEN.test(this.name(path));
    if (this.#files.get(path)?.hash === BLANK && path.endsWith(".tf")) return false;
    if (holdsEngineWritten(path.slice(this.tree.top.length))) return false;
    if (path.endsWith(`/${LOCK_FILE}`) && this.tree.entry(path)?.status !== "tracked") return false;
    for (const product of this.products) {
      if (isWithin(product, path) && this.#files.get(path)?.kind !== "hcl") return false;
    }
    return true;
  }

  #add(path: string, kind: Input["kind"], hash: string, via: string): void {
    const known = this.#files.get(path);
    if (!known || (STRICTNESS[kind] ?? 0) > (STRICTNESS[known.kind] ?? 0)) this.#files.set(path, { kind, hash, via });
  }

  #checked(outline: Outline, path: string): Outline {
    if (outline.error) this.errors.add(`${this.name(path)}:${outline.error}`);
    return outline;
  }
}
