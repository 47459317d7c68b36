import { createHash } from "node:crypto";
import { closeSync, lstatSync, openSync, readdirSync, readFileSync, readlinkSync, readSync, type Stats } from "node:fs";
import { codeOf } from "../base/errors.ts";
import { blobId } from "./blobs.ts";
import { type Entry, refuseOversized } from "./tree.ts";

const NOT_THERE = new Set(["ENOENT", "ENOTDIR", "ENAMETOOLONG", "ELOOP", "ERR_INVALID_ARG_VALUE"]);
const CHUNK_BYTES = 2 ** 20;

/** Devices, sockets and pipes count as absent: reading one might never end. */
export function typeOnDisk(path: string): Entry["type"] | undefined {
  const stats = unlessAbsent((): Stats | undefined => lstatSync(path, { throwIfNoEntry: false }));
  if (stats?.isFile()) return "file";
  if (stats?.isDirectory()) return "directory";
  return stats?.isSymbolicLink() ? "symlink" : undefined;
}

export function childrenOnDisk(path: string): string[] {
  return (unlessAbsent(() => readdirSync(path)) ?? []).filter((name) => name !== ".git").sort();
}

export function readFromDisk(path: string, name: string): Buffer {
  const stats = lstatSync(path);
  refuseOversized(name, stats.size);
  return stats.isSymbolicLink() ? readlinkSync(path, "buffer") : readFileSync(path);
}

/** The blob id of a file's bytes as they are, whatever its size. */
export function idOnDisk(path: string, objectFormat: string): string {
  const stats = lstatSync(path);
  if (stats.isSymbolicLink()) return blobId(readlinkSync(path, "buffer"), objectFormat);
  const hash = createHash(objectFormat).update(`blob ${stats.size}\0`);
  const chunk = Buffer.allocUnsafe(Math.min(stats.size + 1, CHUNK_BYTES));
  const file = openSync(path, "r");
  try {
    for (let size = readSync(file, chunk); size > 0; size = readSync(file, chunk)) hash.update(chunk.subarray(0, size));
  } finally {
    closeSync(file);
  }
  return hash.digest("hex");
}

function unlessAbsent<T>(look: () => T): T | undefined {
  try {
    return look();
  } catch (error) {
    if (NOT_THERE.has(codeOf(error) ?? "")) return undefined;
    throw error;
  }
}
