import { existsSync, readFileSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { gzipSync } from "node:zlib";
import { Header, type HeaderData } from "tar";
import { describe, expect, test } from "vitest";
import { sha256 } from "../../src/base/digest.ts";
import { pack, unpack } from "../../src/controller/source/archive.ts";
import { artifactFiles } from "../../src/controller/source/source-ignore.ts";
import { ArtifactStore } from "../../src/controller/source/store.ts";
import { directoryTree } from "../../src/git/directory-tree.ts";
import { eventually, type Files, temporaryDirectory, writeFiles } from "../support/index.ts";
import { serve } from "./git-server.ts";

function directoryOf(files: Files): string {
  const directory = temporaryDirectory();
  writeFiles(directory, files);
  return directory;
}

function archiveOf(...entries: HeaderData[]): Buffer {
  const blocks = entries.map((entry) => {
    const block = Buffer.alloc(512);
    new Header({ type: "File", size: 0, mode: 0o600, ...entry }).encode(block);
    return block;
  });
  return gzipSync(Buffer.concat([...blocks, Buffer.alloc(1024)]));
}

test.each<[string, Buffer]>([
  ["../up leads out", archiveOf({ path: "fine" }, { path: "../up" })],
  ["/root leads out", archiveOf({ path: "/root" })],
  ["a\\b leads out", archiveOf({ path: "a\\b" })],
  ["soft is a link", archiveOf({ path: "soft", type: "SymbolicLink", linkpath: "fine" })],
  ["hard is a link", archiveOf({ path: "hard", type: "Link", linkpath: "fine" })],
  ["pipe is a link or special", archiveOf({ path: "pipe", type: "FIFO" })],
  ["more than the limit of 1024 MiB", archiveOf({ path: "huge", size: 2 ** 31 })],
  ["not gzip", Buffer.alloc(0)],
  ["cannot unpack", archiveOf({ path: "cut" }).subarray(0, 30)],
])("an artifact is refused before anything is written: %s", async (message, bytes) => {
  const directory = temporaryDirectory();
  writeFileSync(join(directory, "archive"), bytes);
  await expect(unpack(join(directory, "archive"), join(directory, "out"))).rejects.toThrow(message);
  expect(existsSync(join(directory, "out"))).toBe(false);
});

test("the same files pack to the same bytes", async () => {
  const [one, two] = [directoryOf({ a: "1", "b/c": "2" }), directoryOf({ "b/c": "2", a: "1" })];
  utimesSync(join(two, "a"), 1000, 1000);
  expect(await buffer(pack(one, ["a", "b/c"]))).toEqual(await buffer(pack(two, ["b/c", "a"])));
});

test("the store downloads a shared artifact once, and keeps few of them unpacked", async () => {
  const archives = await Promise.all([..."0123456789"].map((text) => buffer(pack(directoryOf({ text }), ["text"]))));
  const asked: string[] = [];
  const url = await serve((request, response) => {
    asked.push(request.url ?? "");
    response.end(archives[0]);
  });
  const store = new ArtifactStore(temporaryDirectory());
  const archive = { url, digest: `sha256:${sha256(archives[0] ?? "")}` };
  const [kept, twin] = await Promise.all([1, 2].map(() => store.fetch(archive, new AbortController().signal)));
  twin?.release();
  const inUse = (await kept?.directory()) ?? "";
  const others: string[] = [];
  for (const bytes of archives.slice(1)) {
    const held = await store.add([bytes]);
    others.push(await held.directory());
    held.release();
  }
  await eventually(() =>
    expect(others.map((directory) => existsSync(directory))).toEqual([false, ...Array(8).fill(true)]),
  );
  expect([asked.length, readFileSync(join(inUse, "text"), "utf8")]).toEqual([1, "0"]);
});

describe("an artifact leaves out", () => {
  const files = {
    "main.tf": "",
    "code.zip": "",
    ".github/ci.yml": "",
    ".gitignore": "main.tf",
    "apps/a/x": "",
    "apps/b/x": "",
  };
  const kept = (more: Files, ignore?: string): string[] =>
    artifactFiles(directoryTree(directoryOf({ ...files, ...more })), ignore);

  test("Flux's default exclusions, only where the user has no pattern", () => {
    expect(kept({})).toEqual(["apps/a/x", "apps/b/x", "main.tf"]);
    expect(kept({}, "apps/")).toEqual([".github/ci.yml", "code.zip", "main.tf"]);
  });

  test("what the last matching pattern names, even inside an ignored directory", () => {
    expect(kept({}, "/*\n# but for\n!/apps/a\n")).toEqual(["apps/a/x"]);
  });

  test("what a .sourceignore names in its own directory, unless the spec brings it back", () => {
    const more = { "apps/a/.sourceignore": "\ufeffx\r\ny\r\n.sourceignore\r\n", "apps/a/y": "" };
    expect(kept(more, "!y").filter((path) => path.startsWith("apps"))).toEqual(["apps/a/y", "apps/b/x"]);
  });
});
