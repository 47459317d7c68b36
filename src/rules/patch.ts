import { posix } from "node:path";
import { structuredPatch } from "diff";
import type { Tree } from "../git/tree.ts";

export interface FileChange {
  /** Relative to the fleet's root, with no symlink in it. */
  path: string;
  /** Absent for a new file. */
  before: string | undefined;
  after: string;
}

/** A change as `git apply` takes it, with its path from the top of the repository. */
export function patchOf(tree: Pick<Tree, "root" | "top">, { path, before, after }: FileChange): string {
  const name = posix.relative(tree.top, posix.join(tree.root, path));
  const [from, to] = [quoted(`a/${name}`), quoted(`b/${name}`)];
  const header = [`diff --git ${from} ${to}`];
  if (before === undefined) header.push("new file mode 100644");
  header.push(`--- ${before === undefined ? "/dev/null" : from}`, `+++ ${to}`);
  const hunks = structuredPatch("", "", before ?? "", after, "", "", { context: 3 }).hunks.flatMap((hunk) => {
    const oldStart = hunk.oldLines === 0 ? hunk.oldStart - 1 : hunk.oldStart;
    return [`@@ -${oldStart},${hunk.oldLines} +${hunk.newStart},${hunk.newLines} @@`, ...hunk.lines];
  });
  return `${[...header, ...hunks].join("\n")}\n`;
}

function quoted(name: string): string {
  if (!/["\\\s]/.test(name)) return name;
  const escapes: Record<string, string> = { "\n": "\\n", "\r": "\\r", "\t": "\\t" };
  return `"${name.replace(/["\\\n\r\t]/g, (found) => escapes[found] ?? `\\${found}`)}"`;
}
