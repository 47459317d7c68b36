/** Which files no `fix` may edit. */
import { isUtf8 } from "node:buffer";
import { existsSync } from "node:fs";
import { dirname } from "node:path";
import { isWithin, nameIn, type Tree } from "../git/tree.ts";

const LEADING_COMMENTS = /^\uFEFF?(\s*((#|\/\/).*|\/\*[\s\S]*?\*\/))*/;
const LONGEST_HEADER_BYTES = 2 ** 16;
/** Comments at the top of a file that mark it as generated. */
const SIGNATURES = [
  /@generated/,
  /^[^\w\n]{0,80}(this (file|code) (is|was|has been) )?(auto(matically)?[- ]?)?generated( (file|code|by|from)\b|\.?\r?$)/im,
  /generated.{0,200}do not (edit|modify)|do not (edit|modify).{0,200}generated/is,
];

/** `path` is absolute, with no symlink in it. */
export function isOutside(tree: Tree, path: string): boolean {
  return !isWithin(tree.top, path) || tree.entry(path)?.status === "ignored";
}

/** `name` is the one that the engine knows the file by, which may be a symlink's. */
export function whyReadOnly(tree: Tree, path: string, bytes: Buffer, name = path): string | undefined {
  if (isOutside(tree, path)) return "the file is not part of this repository";
  if (/\.(tf|tofu|hcl)\.json$/.test(name)) return "the file is in JSON syntax, which is not edited";
  if (!isUtf8(bytes)) return "the file is not UTF-8, so its other bytes could not be kept";
  const header = LEADING_COMMENTS.exec(bytes.toString("utf8", 0, LONGEST_HEADER_BYTES))?.[0] ?? "";
  const isGenerated = SIGNATURES.some((signature) => signature.test(header));
  return isGenerated ? "the file is generated: change what generates it" : undefined;
}

/** The submodule that a file lies in, whose files no commit of this repository can change. */
export function submoduleOf(tree: Tree, path: string): string | undefined {
  const directory = dirname(path);
  if (directory === tree.top || !isWithin(tree.top, directory)) return undefined;
  return existsSync(`${directory}/.git`) ? nameIn(tree, directory) : submoduleOf(tree, directory);
}
