import { existsSync } from "node:fs";
import { copyFile, readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { ifMissing } from "../base/errors.ts";

export const LOCK_FILE = ".terraform.lock.hcl";

export interface LockFileLoan {
  /** Whether the file is Holdfast's own, so that `init` may choose versions afresh. */
  ours: boolean;
  /** Leaves the stack's directory as it was found. */
  end(): Promise<void>;
}

/** Terragrunt's own `init` can rewrite a committed lock file and copy it back. */
export async function preserveLockFile(directory: string): Promise<LockFileLoan> {
  const file = join(directory, LOCK_FILE);
  const original = await readFile(file).catch(ifMissing);
  return {
    ours: false,
    async end() {
      if (original && !(await readFile(file).catch(ifMissing))?.equals(original)) await writeFile(file, original);
    },
  };
}

/**
 * An engine needs a lock file beside the code. For a stack that has none, Holdfast keeps one in `home` and lends it
 * for the length of a run. A marker says that it is on loan, so that one left by a killed run is not taken for the user's.
 */
export async function lendLockFile(directory: string, home: string): Promise<LockFileLoan> {
  const file = join(directory, LOCK_FILE);
  const kept = join(home, LOCK_FILE);
  const marker = join(home, "lock-file-on-loan");
  if (existsSync(file) && !existsSync(marker)) return { ours: false, end: async () => {} };
  await writeFile(marker, "");
  if (!existsSync(file)) await copyFile(kept, file).catch(ifMissing);
  return {
    ours: true,
    async end() {
      await copyFile(file, kept).catch(ifMissing);
      await rm(file, { force: true });
      await rm(marker, { force: true });
    },
  };
}
