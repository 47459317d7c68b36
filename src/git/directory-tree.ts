import { realpathSync } from "node:fs";
import { childrenOnDisk, idOnDisk, readFromDisk, typeOnDisk } from "./disk.ts";
import { absoluteIn, childOf, isWithin, nameIn, namesUnder, type Tree } from "./tree.ts";

/** Directories that engines fill with copies and downloads. */
export const ENGINE_DIRECTORIES = [".terraform", ".terragrunt-cache"];

/** A directory with no git, such as an unpacked artifact. All in it counts as tracked, and nothing outside it exists. */
export function directoryTree(directory: string): Tree {
  const root = realpathSync(directory);
  const tree: Tree = {
    root,
    top: root,
    files: () => namesUnder(root, filesUnder(root)),
    entry(path) {
      const absolute = absoluteIn(root, path);
      const type = isWithin(root, absolute) ? typeOnDisk(absolute) : undefined;
      return type && { type, status: "tracked" };
    },
    children: (path) => (isWithin(root, absoluteIn(root, path)) ? childrenOnDisk(absoluteIn(root, path)) : []),
    id: (path) => idOnDisk(absoluteIn(root, path), "sha1"),
    read: (path) => readFromDisk(absoluteIn(root, path), nameIn(tree, absoluteIn(root, path))),
    reread: () => tree,
  };
  return tree;
}

function* filesUnder(directory: string): Generator<string> {
  for (const name of childrenOnDisk(directory)) {
    const path = childOf(directory, name);
    const type = typeOnDisk(path);
    if (type === "file" || type === "symlink") yield path;
    else if (type === "directory" && !ENGINE_DIRECTORIES.includes(name)) yield* filesUnder(path);
  }
}
