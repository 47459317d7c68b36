/**
 * Stacks run in the clone, since state can hold its path. A run pins the files that it may read, and a new revision
 * moves all the others. The pinned ones are held back until the run ends.
 */
import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { some } from "../../base/words.ts";
import { type ChangedFile, Footprints } from "../../checkout/footprints.ts";
import type { Checkout } from "../../checkout/in-place.ts";
import { workingDirectoryOf } from "../../engine/terragrunt/working-copy.ts";
import type { Stack } from "../../fleet/stack.ts";
import { readText } from "../../git/tree.ts";
import type { Records } from "../../ledger/ledger.ts";
import type { StackRecord } from "../../ledger/records.ts";
import { engineAlive } from "../../run/changes.ts";

/** Where a stack can run on the revision in force. */
export type Place = { in: "clone" | "spare" } | { waits: string };

type Pin = (file: ChangedFile) => boolean;

const ASKS_FOR_ITS_PATH = /\babspath\s*\(|\bpath\.cwd\b/;
const RUNS_A_COMMAND = /\b(provisioner|run_cmd|(before|after|error)_hook|postrender|external|shell_script)\b/;

export class Pins {
  /** The files of the clone that are still those of an earlier revision. */
  heldBack: ChangedFile[] = [];
  /** By stack, for each of the daemon's own runs. One that does not read the clone has no pin. */
  readonly #own = new Map<string, Pin | undefined>();
  /** Engines that the daemon did not start, such as those of a daemon that was killed. */
  #foreign: { record: StackRecord; pin: Pin }[] = [];
  readonly #footprints = new WeakMap<Checkout, Footprints>();
  /** By stack, whether it can run in a spare checkout while it has this fingerprint. */
  readonly #movable = new Map<string, { fingerprint: string; movable: boolean }>();

  /** Whether any run reads the clone. */
  get any(): boolean {
    return this.#pins().length > 0;
  }

  /** Whether a file is held back for a run that has ended. */
  get anyReleased(): boolean {
    return this.heldBack.some((file) => this.holderOf(file) === undefined);
  }

  /** The stack whose run keeps this file as it is. */
  holderOf(file: ChangedFile): string | undefined {
    return this.#pins().find(([, pin]) => pin(file))?.[0];
  }

  /** Notes one of the daemon's own runs, which reads nothing from the clone until `pin` is called. */
  begin(path: string): void {
    this.#own.set(path, undefined);
  }

  pin(checkout: Checkout, stack: Stack, files: "all" | "its own"): void {
    this.#own.set(stack.path, (file) => files === "all" || this.#footprintsOf(checkout).mayRead(stack, file));
  }

  end(path: string): void {
    this.#own.delete(path);
  }

  noteForeignEngines(checkout: Checkout, records: Records): void {
    const alive = [...records.values()].filter((record) => !this.#own.has(record.path) && engineAlive(record));
    this.#foreign = alive.map((record) => {
      const stack = checkout.fleet.stacks.find(({ path }) => path === record.path);
      // The revision that it works from may have had other inputs, so whatever is held back already stays so.
      const pin: Pin = (file) =>
        !stack ||
        this.heldBack.some(({ path }) => path === file.path) ||
        this.#footprintsOf(checkout).mayRead(stack, file);
      return { record, pin };
    });
  }

  placeFor(checkout: Checkout, stack: Stack, runner: "local" | "job"): Place {
    if (this.heldBack.length === 0) return { in: "clone" };
    // A Job is sent every file. They are pinned only while they are packed.
    if (runner === "job") return this.#waitFor(this.heldBack);
    const footprints = this.#footprintsOf(checkout);
    const inReach = this.heldBack.filter((file) => footprints.mayRead(stack, file));
    if (inReach.length === 0) return { in: "clone" };
    if (this.#isMovable(checkout, stack)) return { in: "spare" };
    const needed = mayReadUnseen(checkout, stack) ? inReach : inReach.filter((file) => footprints.reads(stack, file));
    return needed.length === 0 ? { in: "clone" } : this.#waitFor(needed);
  }

  /** A run has found that the stack depends on the clone's path. */
  noteUnmovable({ path, fingerprint }: Stack): void {
    this.#movable.set(path, { fingerprint, movable: false });
  }

  #pins(): [stack: string, pin: Pin][] {
    return [
      ...[...this.#own].flatMap(([path, pin]): [string, Pin][] => (pin ? [[path, pin]] : [])),
      ...this.#foreign.flatMap(({ record, pin }): [string, Pin][] => (engineAlive(record) ? [[record.path, pin]] : [])),
    ];
  }

  #waitFor(files: ChangedFile[]): Place {
    const holder = files[0] && this.holderOf(files[0]);
    const names = some(files.map(({ path }) => path));
    return { waits: `waits for ${holder ?? "a run"}, which still reads an earlier version of ${names}` };
  }

  #isMovable(checkout: Checkout, stack: Stack): boolean {
    const { path, fingerprint } = stack;
    if (this.#movable.get(path)?.fingerprint !== fingerprint)
      this.#movable.set(path, { fingerprint, movable: !dependsOnItsPath(checkout, stack) });
    return this.#movable.get(path)?.movable === true;
  }

  #footprintsOf(checkout: Checkout): Footprints {
    const footprints = this.#footprints.get(checkout) ?? new Footprints(checkout.fleet, checkout.tree);
    this.#footprints.set(checkout, footprints);
    return footprints;
  }
}

/** What can be told without a plan. The run itself stops if its plan shows the spare checkout's path. */
function dependsOnItsPath({ root, tree, fleet }: Checkout, stack: Stack): boolean {
  const read = new Set(stack.dependencies.flatMap(({ path, consumes }) => (consumes.length > 0 ? [path] : [])));
  const stateInCache = ({ directory, deployment }: Stack): boolean => {
    const working = workingDirectoryOf(resolve(root, directory), deployment);
    return working !== resolve(root, directory) && existsSync(join(working, "terraform.tfstate"));
  };
  return (
    [stack, ...fleet.stacks.filter(({ path }) => read.has(path))].some(stateInCache) ||
    stack.inputs.some(({ kind, name }) => kind === "hcl" && ASKS_FOR_ITS_PATH.test(readText(tree, name) ?? ""))
  );
}

/** A command, or a module that Holdfast has not read, can open files that are no inputs. */
function mayReadUnseen({ tree, fleet }: Checkout, { settings, inputs, downloadsModules }: Stack): boolean {
  const commands = [...Object.values(settings.hooks).flat(), ...Object.values(settings.envFrom)];
  return (
    commands.length > 0 ||
    fleet.settings.guard.policy !== undefined ||
    downloadsModules === true ||
    inputs.some(({ kind, name }) => kind === "hcl" && RUNS_A_COMMAND.test(readText(tree, name) ?? ""))
  );
}
