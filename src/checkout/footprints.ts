/** Which of a repository's files each stack's run may read. */
import { posix } from "node:path";
import { hookPaths } from "../fleet/hook-paths.ts";
import { filesGivenTo } from "../fleet/settings/for-stack.ts";
import { SETTINGS_FILE } from "../fleet/settings/load.ts";
import type { Fleet, Stack } from "../fleet/stack.ts";
import type { Tree } from "../git/tree.ts";
import { isModuleFile } from "../hcl/module-files.ts";

/** A tracked file that differs between two revisions. */
export interface ChangedFile {
  /** From the repository's top. It may be a submodule. */
  path: string;
  added: boolean;
}

/** Paths are from the repository's top. */
interface Footprint {
  inputs: Set<string>;
  /** The directories on the way to an input, one of which may be a submodule. */
  above: Set<string>;
  /** The directories of its modules, which pick up any new module file. */
  modules: Set<string>;
}

export class Footprints {
  readonly #fleet: Fleet;
  readonly #prefix: string;
  readonly #directories: Set<string>;
  readonly #hookPaths: string[];
  readonly #byStack = new Map<Stack, Footprint>();

  constructor(fleet: Fleet, tree: Tree) {
    this.#fleet = fleet;
    this.#prefix = posix.relative(tree.top, tree.root);
    this.#directories = new Set(fleet.stacks.map(({ directory }) => this.#fromTop(directory)));
    this.#hookPaths = hookPaths({ fleet, tree });
  }

  /** Whether the file is among the stack's inputs, in its directory, or named by a hook. */
  reads(stack: Stack, { path, added }: ChangedFile): boolean {
    const { inputs, above, modules } = this.#footprintOf(stack);
    if (inputs.has(path) || above.has(path)) return true;
    if (this.#isInert(path) || this.#belongsToSibling(stack, path)) return false;
    return (
      (added && isModuleFile(posix.basename(path)) && modules.has(posix.dirname(path))) ||
      this.#stackDirectoryOf(path) === this.#fromTop(stack.directory) ||
      this.#hookPaths.some((hook) => `${path}/`.startsWith(`${hook}/`))
    );
  }

  /** As `reads`, and also for data and scripts outside all stacks, which a glob or a script may read unseen. */
  mayRead(stack: Stack, file: ChangedFile): boolean {
    const { path } = file;
    const isCode = isModuleFile(posix.basename(path)) || /\.(hcl|tfvars)(\.json)?$/.test(path);
    return this.reads(stack, file) || (!isCode && !this.#isInert(path) && this.#stackDirectoryOf(path) === undefined);
  }

  /** A run is given its settings, and prose counts only where it is an input. */
  #isInert(path: string): boolean {
    return path === this.#fromTop(SETTINGS_FILE) || path.endsWith(".md");
  }

  /** Whether it is the var file or backend file of another deployment in the stack's directory. */
  #belongsToSibling({ directory, deployment }: Stack, path: string): boolean {
    const has = ({ settings }: Stack): boolean =>
      filesGivenTo(settings).some((file) => this.#fromTop(posix.join(directory, file)) === path);
    return deployment !== undefined && this.#fleet.stacks.some((other) => other.directory === directory && has(other));
  }

  #stackDirectoryOf(path: string): string | undefined {
    return ancestorsOf(path).find((directory) => this.#directories.has(directory));
  }

  #footprintOf(stack: Stack): Footprint {
    const known = this.#byStack.get(stack);
    if (known) return known;
    const inputs = this.#inputsOf(stack);
    const footprint = {
      inputs: new Set(inputs),
      above: new Set(inputs.flatMap(ancestorsOf)),
      modules: new Set(inputs.filter((path) => isModuleFile(posix.basename(path))).map((path) => posix.dirname(path))),
    };
    this.#byStack.set(stack, footprint);
    return footprint;
  }

  #inputsOf({ inputs }: Stack): string[] {
    return inputs
      .filter(({ kind }) => kind !== "variable" && kind !== "settings")
      .flatMap(({ name, hash }) => Object.keys(this.#fleet.scopes?.[hash] ?? { [name]: hash }))
      .map((name) => this.#fromTop(name));
  }

  #fromTop(name: string): string {
    return posix.join(this.#prefix, name);
  }
}

/** The nearest first, and `.` last. */
function ancestorsOf(path: string): string[] {
  const parent = posix.dirname(path);
  return parent === path ? [] : [parent, ...ancestorsOf(parent)];
}
