import { existsSync } from "node:fs";
import { lstat, mkdir, readdir, readFile, rm } from "node:fs/promises";
import { join } from "node:path";
import { ifMissing } from "../base/errors.ts";
import { lockFile } from "../base/file-lock.ts";

const PLATFORM = `${process.platform}_${process.arch === "x64" ? "amd64" : process.arch}`;
/** A cache is laid out as host/namespace/name/version/platform. */
const PACKAGE_DEPTH = 5;

/**
 * Runs an `init` that may write to the shared provider cache. Engines unpack there in place, so two at once corrupt
 * it: they take turns, unless the lock file shows that all the providers are there already.
 */
export async function withProviderCache<T>(
  { cache, lockFilePath, signal }: { cache: string; lockFilePath: string; signal: AbortSignal },
  init: () => Promise<T>,
): Promise<T> {
  await mkdir(cache, { recursive: true });
  const turn = await lockFile(join(cache, ".holdfast-lock"), signal);
  const since = Date.now();
  let writes = true;
  try {
    if (turn?.abandonedSince !== undefined) await dropWrittenSince(cache, turn.abandonedSince);
    writes = turn !== undefined && !(await holdsAll(cache, lockFilePath));
    if (!writes) await turn?.release();
    return await init();
  } catch (error) {
    if (writes) await dropWrittenSince(cache, since);
    throw error;
  } finally {
    await turn?.release();
  }
}

async function holdsAll(cache: string, lockFilePath: string): Promise<boolean> {
  const text = (await readFile(lockFilePath, "utf8").catch(ifMissing)) ?? "";
  const pinned = [...text.matchAll(/^provider "([^"]+)" \{\s+version\s*= "([^"]+)"/gm)];
  return (
    pinned.length > 0 && pinned.every(([, source, version]) => existsSync(`${cache}/${source}/${version}/${PLATFORM}`))
  );
}

/** An `init` that did not finish may have left half a provider, which the next would take for whole. */
async function dropWrittenSince(directory: string, since: number, depth = 1): Promise<void> {
  for (const entry of await readdir(directory, { withFileTypes: true })) {
    if (!entry.isDirectory() || entry.name.startsWith(".")) continue;
    const path = join(directory, entry.name);
    if (depth < PACKAGE_DEPTH) await dropWrittenSince(path, since, depth + 1);
    else if ((await lstat(path)).mtimeMs >= since) await rm(path, { recursive: true, force: true });
  }
}
