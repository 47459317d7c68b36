import type { Dirent } from "node:fs";
import { lstat, readdir } from "node:fs/promises";
import { join } from "node:path";
import { ifMissing, UserError } from "../../base/errors.ts";
import { pause } from "../../base/pause.ts";

const MEASURE_EVERY_MS = 250;

export interface DiskLimit {
  mebibytes: number;
  /** Directories count too. */
  files: number;
}

/**
 * Stops `work` once it has put more in `directory` than the limit, since git takes whatever a server sends. The
 * directory is measured as it grows, so it can pass the limit by what arrives between two measurements.
 */
export async function withinDiskLimit<Result>(
  { directory, limit, subject }: { directory: string; limit: DiskLimit; subject: string },
  outer: AbortSignal,
  work: (signal: AbortSignal) => Promise<Result>,
): Promise<Result> {
  const check = async (): Promise<void> => {
    const excess = await excessIn(directory, limit);
    if (excess === undefined) return;
    throw new UserError(`${subject} takes more than the limit of ${excess} on disk`, {
      hint: "Use a smaller repository, or Flux's source-controller. A pinned commit is fetched with its history, and a tag without.",
    });
  };
  const over = new AbortController();
  const watch = async (): Promise<void> => {
    try {
      while (!over.signal.aborted) {
        await pause(MEASURE_EVERY_MS, over.signal);
        await check();
      }
    } finally {
      over.abort();
    }
  };
  const working = work(AbortSignal.any([outer, over.signal])).finally(() => over.abort());
  const [watched] = await Promise.allSettled([watch(), working]);
  if (watched.status === "rejected") throw watched.reason;
  const result = await working;
  // The work may have ended in the middle of the last measurement.
  await check();
  return result;
}

/** The limit that the directory has passed, in words. */
async function excessIn(directory: string, limit: DiskLimit): Promise<string | undefined> {
  let bytes = 0;
  let files = 0;
  for await (const path of pathsUnder(directory)) {
    bytes += (await lstat(path).catch(ifMissing))?.size ?? 0;
    if (bytes > limit.mebibytes * 2 ** 20) return `${limit.mebibytes} MiB`;
    if (++files > limit.files) return `${limit.files} files`;
  }
  return undefined;
}

/** Git renames and removes files while they are being counted. */
async function* pathsUnder(directory: string): AsyncGenerator<string> {
  const entries: Dirent[] = (await readdir(directory, { withFileTypes: true }).catch(ifMissing)) ?? [];
  for (const entry of entries) {
    const path = join(directory, entry.name);
    yield path;
    if (entry.isDirectory()) yield* pathsUnder(path);
  }
}
