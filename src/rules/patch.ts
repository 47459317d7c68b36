import { posix } from "node:path";
import { formatPatch, structuredPatch } from "diff";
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
  const isCreate = before === undefined;
  const from = isCreate ? "/dev/null" : `a/${name}`;
  const patch = structuredPatch(from, `b/${name}`, before ?? "", after, undefined, undefined, { context: 3 });
  return formatPatch({ ...patch, isGit: true, isCreate });
}
