import { randomBytes } from "node:crypto";
import { open, readFile, rename, rm, stat } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { ifMissing, UserError } from "../base/errors.ts";
import type { FileChange } from "./patch.ts";

/**
 * Replaces each file in one step, keeping its mode. A new file gets `newMode`. All new contents are on disk before the
 * first file is replaced, so a full disk or a read-only directory leaves every file as it was.
 */
export async function writeChanges(root: string, changes: readonly FileChange[], newMode?: number): Promise<void> {
  const writes = changes.map((change) => {
    const target = resolve(root, change.path);
    return { change, target, temporary: join(dirname(target), `.holdfast-${randomBytes(6).toString("hex")}`) };
  });
  try {
    for (const { change, target, temporary } of writes) await writeTemporary(temporary, target, change.after, newMode);
    for (const { change, target } of writes) {
      if ((await readFile(target, "utf8").catch(ifMissing)) === change.before) continue;
      throw new UserError(`${change.path} changed while it was being fixed`, {
        hint: "Nothing was written. Try again.",
      });
    }
    for (const { target, temporary } of writes) await rename(temporary, target);
  } finally {
    for (const { temporary } of writes) await rm(temporary, { force: true });
  }
}

async function writeTemporary(temporary: string, target: string, text: string, newMode?: number): Promise<void> {
  const old = await stat(target).catch(ifMissing);
  const file = await open(temporary, "wx", old?.mode ?? newMode);
  try {
    await file.writeFile(text);
    // Root in a container must not take a mounted checkout's files away from their owner.
    if (old && process.getuid?.() === 0) await file.chown(old.uid, old.gid);
    if (old) await file.chmod(old.mode);
    await file.sync();
  } finally {
    await file.close();
  }
}
