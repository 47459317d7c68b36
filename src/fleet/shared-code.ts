import { posix } from "node:path";
import { isModuleFile } from "../hcl/module-files.ts";
import type { Input } from "./stack.ts";

/** The other directories whose module files a stack links to or reads. A widened path says nothing of that. */
export function codeSharedWith(own: string, inputs: Input[]): string[] {
  return inputs
    .filter(
      ({ name, via, hash }) => hash !== "absent" && !via.startsWith("widened") && isModuleFile(posix.basename(name)),
    )
    .map(({ name }) => posix.dirname(name))
    .filter((directory) => directory !== own);
}
