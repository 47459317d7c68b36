/** Finds the files that a hook writes for the plan. What it will write next time, only running it can tell. */
import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { basename, join, relative, resolve } from "node:path";
import { hasHooks } from "../../engine/terragrunt/extra-arguments.ts";
import { generatedFileTest } from "../../engine/terragrunt/generated-files.ts";
import { automaticVarFiles } from "../../fleet/inputs/file-names.ts";
import type { Input, Stack } from "../../fleet/stack.ts";
import { childrenOnDisk } from "../../git/disk.ts";
import { isModuleFile, LOCK_FILE } from "../../hcl/module-files.ts";

/** Call it before the hooks. The function that it gives names the files that have been written since. */
export function watchHookFiles(root: string, stack: Stack): () => string[] {
  return stack.settings.hooks.before.length === 0 ? () => [] : watchCheckout(root, stack);
}

/** A unit's own hooks run within Terragrunt's commands, and by default in its `working` directory. */
export interface UnitHookFiles {
  /** Looks while the files are there: an `after_hook` may remove them. */
  beforePlan(working: string): void;
  /** Looks now if no plan has reported, as when Terragrunt starts a wrapper script. */
  written(working: string): string[];
}

export function watchUnitHookFiles(root: string, stack: Stack): UnitHookFiles {
  const files = unitFilesOf(root, stack);
  if (!hasHooks(files)) return { beforePlan() {}, written: () => [] };
  const [inCheckout, since] = [watchCheckout(root, stack), Date.now()];
  const look = (working: string): string[] => {
    const isGenerated = generatedFileTest(files);
    const inCopy = writtenInCopy(root, stack, working, since).filter((name) => !isGenerated(resolve(working, name)));
    return [
      ...inCheckout().filter((name) => !isGenerated(resolve(root, name))),
      ...inCopy.map((name) => join(stack.directory, name)),
    ];
  };
  let seen: string[] | undefined;
  return {
    beforePlan(working) {
      seen = [...(seen ?? []), ...look(working)];
    },
    written: (working) => seen ?? look(working),
  };
}

export function unitFilesOf(root: string, { kind, inputs }: Stack): string[] {
  const names = kind === "terragrunt" ? inputs.map(({ name }) => name) : [];
  return names.filter((name) => /(?<!\.lock)\.hcl$/.test(name)).map((name) => resolve(root, name));
}

/** The files that a plan reads in Terragrunt's copy of a unit and its source, and that are in neither. */
function writtenInCopy(root: string, { directory, inputs, settings }: Stack, working: string, since: number): string[] {
  const names = childrenOnDisk(working);
  const changedAt = (name: string): number => changeTimeOf(join(working, name)) ?? 0;
  const inputsNamed = (name: string): Input[] => inputs.filter((input) => `/${input.name}`.endsWith(`/${name}`));
  // A remote source's code is not in the checkout either, but Terragrunt writes this file after it.
  const fetchedAt = changedAt(".terragrunt-source-version");
  const code = names.filter(isModuleFile);
  const isRemote = code.some((name) => changedAt(name) <= fetchedAt && inputsNamed(name).length === 0);
  const read = new Set([
    ...code.filter((name) => changedAt(name) > fetchedAt),
    ...automaticVarFiles(names),
    ...settings.varFiles,
    ...inputs.flatMap(({ kind, name }) => (kind === "data" ? endsOf(name) : [])),
    // Nobody has seen which files such code reads.
    ...(isRemote ? visibleFilesIn(working).filter((name) => changedAt(name) > Math.max(fetchedAt, since)) : []),
  ]);
  return [...read].filter((name) => {
    if (basename(name) === LOCK_FILE || changeTimeOf(resolve(working, name)) === undefined) return false;
    const bytes = readFileSync(resolve(working, name));
    const originals = [resolve(root, directory, name), ...inputsNamed(name).map((input) => resolve(root, input.name))];
    return !originals.some((path) => changeTimeOf(path) !== undefined && readFileSync(path).equals(bytes));
  });
}

function visibleFilesIn(directory: string): string[] {
  return readdirSync(directory, { withFileTypes: true }).flatMap((entry) => {
    if (entry.name.startsWith(".") || entry.name.includes(".tfstate")) return [];
    return entry.isDirectory()
      ? visibleFilesIn(join(directory, entry.name)).map((name) => join(entry.name, name))
      : entry.name;
  });
}

/** `a/b/c`, `b/c` and `c`: where a file may lie in a copy of one of its directories. */
function endsOf(path: string): string[] {
  return path.split("/").map((_, at, parts) => join(...parts.slice(at)));
}

function watchCheckout(root: string, stack: Stack): () => string[] {
  const before = changeTimes(root, stack);
  return () => [...changeTimes(root, stack)].flatMap(([name, time]) => (time === before.get(name) ? [] : name));
}

function changeTimes(root: string, { directory, inputs, settings }: Stack): Map<string, number> {
  const names = childrenOnDisk(resolve(root, directory));
  const loaded = [...names.filter(isModuleFile), ...automaticVarFiles(names), ...settings.varFiles];
  // A hook that runs `init` writes the lock file.
  const read = inputs.filter(({ kind, name }) => (kind === "hcl" || kind === "data") && !name.endsWith(LOCK_FILE));
  const paths = [
    ...loaded.map((name) => resolve(root, directory, name)),
    ...read.map(({ name }) => resolve(root, name)),
  ];
  return new Map(
    paths.flatMap((path) => {
      const time = changeTimeOf(path);
      return time === undefined ? [] : [[relative(root, path), time]];
    }),
  );
}

/** `undefined` for anything but a file. */
function changeTimeOf(path: string): number | undefined {
  const found = existsSync(path) ? statSync(path, { throwIfNoEntry: false }) : undefined;
  return found?.isFile() ? found.ctimeMs : undefined;
}
