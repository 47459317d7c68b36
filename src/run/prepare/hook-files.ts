/** Finds the files that a `before` hook writes for the plan. What it will write next time, only running it can tell. */
import { statSync } from "node:fs";
import { relative, resolve } from "node:path";
import { automaticVarFiles } from "../../fleet/inputs/file-names.ts";
import type { Stack } from "../../fleet/stack.ts";
import { childrenOnDisk } from "../../git/disk.ts";
import { isModuleFile, LOCK_FILE } from "../../hcl/module-files.ts";

/** Call it before the hooks. The function that it gives names the files that have been written since. */
export function watchHookFiles(root: string, stack: Stack): () => string[] {
  if (stack.settings.hooks.before.length === 0) return () => [];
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
      const found = statSync(path, { throwIfNoEntry: false });
      return found?.isFile() ? [[relative(root, path), found.ctimeMs]] : [];
    }),
  );
}
