import { basename, dirname, join, relative, resolve, sep } from "node:path";
import type { Run } from "./context.ts";

/** The fleet's path of a file that the engine read. Terragrunt's copy of a file is traced back to the stack's input. */
export function sourcePath(
  { request, root, directory }: Pick<Run, "request" | "root" | "directory">,
  engineDirectory: string,
  file: string,
): string {
  const own = relative(root, resolve(directory, file));
  const inputs = request.stack.inputs.map(({ name }) => name);
  if (engineDirectory === directory || inputs.includes(own)) return own;
  const ending = (tail: string): string[] => inputs.filter((name) => (sep + name).endsWith(sep + tail));
  const namesakes = ending(file.replace(/^(\.\.\/)+/, ""));
  // The copy of a source with `//` is in a directory of the same name. Any other source is above the modules that it calls.
  const [inNamedDirectory] = ending(join(basename(engineDirectory), file));
  const topmost = namesakes.find((name) => namesakes.every((other) => other.startsWith(dirname(name) + sep)));
  return inNamedDirectory ?? topmost ?? own;
}
