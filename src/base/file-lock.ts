import { randomUUID } from "node:crypto";
import { mkdir, readdir, readFile, rename, rm, stat, utimes, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { codeOf, ifMissing } from "./errors.ts";
import { parseJson } from "./json.ts";
import { pause } from "./pause.ts";
import { identify, livenessOf, type ProcessId } from "./process-id.ts";

const TOUCH_MS = 3000;
/** How long a holder whose process we cannot see, in another container, may be silent. */
const SILENCE_MS = 15_000;

export interface FileLock {
  release(): Promise<void>;
}

/**
 * A lock between processes that share a disk, which a dead holder does not keep. Gives `undefined` if `signal` aborts,
 * or after `patience` milliseconds.
 *
 * The lock is a directory with one file in it, named for its holder. Renaming onto a directory succeeds only while
 * that is empty, and evicting the dead removes one name, so two waiters cannot evict each other.
 */
export async function lockFile(
  path: string,
  signal: AbortSignal,
  patience = Number.POSITIVE_INFINITY,
): Promise<FileLock | undefined> {
  const name = randomUUID();
  const bid = `${path}.${name}`;
  await mkdir(bid, { recursive: true });
  try {
    for (const deadline = Date.now() + patience; !signal.aborted && Date.now() < deadline; ) {
      await writeFile(join(bid, name), JSON.stringify(identify(process.pid)));
      if (await rename(bid, path).then(() => true, ifOccupied)) return hold(join(path, name));
      await evictDead(path);
      await pause(40, signal);
    }
    return undefined;
  } finally {
    await rm(bid, { recursive: true, force: true });
  }
}

function ifOccupied(error: unknown): false {
  if (codeOf(error) === "ENOTEMPTY" || codeOf(error) === "EEXIST") return false;
  throw error;
}

function hold(file: string): FileLock {
  const touch = setInterval(() => utimes(file, new Date(), new Date()).catch(() => {}), TOUCH_MS).unref();
  return {
    async release() {
      clearInterval(touch);
      await rm(file, { force: true });
    },
  };
}

async function evictDead(path: string): Promise<void> {
  const [name] = (await readdir(path).catch(ifMissing)) ?? [];
  if (name === undefined) return;
  const file = join(path, name);
  const [text, info] = await Promise.all([readFile(file, "utf8").catch(ifMissing), stat(file).catch(ifMissing)]);
  if (text === undefined || info === undefined) return;
  // A power cut can leave the file empty, or full of zeros.
  const holder = parseJson(text) as ProcessId | undefined;
  const liveness = holder === undefined ? "dead" : livenessOf(holder);
  if (liveness === "alive" || (liveness === "elsewhere" && Date.now() - info.mtimeMs < SILENCE_MS)) return;
  await rm(file, { force: true });
}
