import { hash } from "node:crypto";
import { extname } from "node:path";
import { UserError } from "../base/errors.ts";
import { type GitPlace, gitSync } from "./run.ts";
import { refuseOversized } from "./tree.ts";

const FIRST_BATCH = 16;
const LARGEST_BATCH = 4096;
const SMALL_BYTES = 2 ** 18;
const BATCH_BYTES = 2 ** 25;

export function blobId(content: Uint8Array, objectFormat: string): string {
  return hash(objectFormat, Buffer.concat([Buffer.from(`blob ${content.length}\0`), content]));
}

const EMPTY_BLOBS = ["sha1", "sha256"].map((format) => blobId(new Uint8Array(), format));

export function isEmptyBlob(id: string): boolean {
  return EMPTY_BLOBS.includes(id);
}

/** The id of a file with no bytes, in the object format of `id`. */
export function emptyBlobLike(id: string): string {
  return EMPTY_BLOBS[id.length === 40 ? 0 : 1] as string;
}

/** The blob `id`, given the bytes of its checkout; `undefined` if more than line endings differ, as under git-crypt. */
export function asCommitted(content: Buffer, id: string): Buffer | undefined {
  const format = id.length === 40 ? "sha1" : "sha256";
  if (blobId(content, format) === id) return content;
  const unix = Buffer.from(content.toString("latin1").replaceAll("\r\n", "\n"), "latin1");
  return blobId(unix, format) === id ? unix : undefined;
}

/**
 * Reads blobs on demand. Whoever reads one `.tf` file is about to read more, so each miss also fetches a growing number
 * of the following files of its kind: ten thousand files cost a dozen processes, and one file does not cost them all.
 */
export function blobReader(place: GitPlace, ids: ReadonlyMap<string, string>): (path: string, name: string) => Buffer {
  const loaded = new Map<string, Buffer>();
  const kinds = new Map<string, { unread: string[]; batch: number }>();

  function batchFrom(path: string): string[] {
    const extension = extname(path);
    const kind = kinds.get(extension) ?? {
      unread: [...ids.keys()].filter((other) => other.endsWith(extension) && extname(other) === extension),
      batch: FIRST_BATCH,
    };
    const at = kind.unread.indexOf(path);
    const taken = at < 0 ? [path] : kind.unread.splice(at, kind.batch);
    kinds.set(extension, { unread: kind.unread, batch: Math.min(kind.batch * 4, LARGEST_BATCH) });
    return [...new Set(taken.flatMap((other) => ids.get(other) ?? []))].filter((id) => !loaded.has(id));
  }

  return (path, name) => {
    const id = ids.get(path) ?? "";
    if (id !== "" && !loaded.has(id)) fetchInto(loaded, place, batchFrom(path), name);
    const content = loaded.get(id);
    if (content) return content;
    throw new UserError(`git does not have the content of ${name}`, { hint: "Check the clone with `git fsck`." });
  };
}

/** Fetches the first blob, and those of the others that are small. */
function fetchInto(loaded: Map<string, Buffer>, place: GitPlace, ids: string[], name: string): void {
  const lines = gitSync(place, ["cat-file", "--buffer", "--batch-check=%(objectsize)"], `${ids.join("\n")}\n`);
  const sizes = lines.toString().split("\n").map(Number);
  refuseOversized(name, sizes[0] ?? 0);
  let total = 0;
  const wanted = ids.flatMap((id, index) => {
    const size = sizes[index] ?? Number.NaN;
    if (Number.isNaN(size) || (index > 0 && (size > SMALL_BYTES || total > BATCH_BYTES))) return [];
    total += size;
    return [{ id, size }];
  });
  const output = gitSync(place, ["cat-file", "--buffer", "--batch"], wanted.map(({ id }) => `${id}\n`).join(""));
  let offset = 0;
  for (const { id, size } of wanted) {
    const start = output.indexOf("\n", offset) + 1;
    loaded.set(id, output.subarray(start, start + size));
    offset = start + size + 1;
  }
}
