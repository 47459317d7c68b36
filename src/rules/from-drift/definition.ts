import { posix } from "node:path";
import type { Stack } from "../../fleet/stack.ts";
import { isModuleFile } from "../../hcl/module-files.ts";
import { attributeOf, blocksOf } from "../../hcl/walk.ts";
import { withoutKeys } from "../../provider/configuration.ts";
import { valueIn } from "../locate.ts";
import type { Resource } from "../resource.ts";
import type { SourceFile, SourceFiles } from "../sources.ts";

/** The block that an address such as `module.app["a"].kubernetes_job.x[0]` comes from, or why there is none to edit. */
export function definitionOf(
  sources: SourceFiles,
  stack: Stack,
  address: string,
  resourcesIn: (source: SourceFile) => Resource[],
): Resource | string {
  const names = withoutKeys(address).split(".");
  const [type, name] = names.splice(-2);
  let directories = rootsOf(sources, stack);
  for (let at = 0; at < names.length; at += 2) {
    if (names[at] !== "module") return "it is not a managed resource";
    const calls = directories.flatMap((directory) => callsIn(sources, directory));
    // The last call is the one in an override file, if there is one.
    const call = calls.findLast((candidate) => candidate.name === names[at + 1]);
    if (call && call.directory === undefined) return `module ${call.name} is not in this repository`;
    directories = call?.directory === undefined ? [] : [call.directory];
  }
  const found = directories
    .flatMap((directory) => sources.inDirectory(directory).flatMap(resourcesIn))
    .filter((resource) => resource.type === type && resource.name === name);
  // OpenTofu reads `main.tofu` in place of `main.tf`.
  const resource = found.find(({ source }) => /\.tofu(\.json)?$/.test(source.path)) ?? found[0];
  return resource ?? stack.error ?? "its block is in no file of this repository";
}

/** Terragrunt lays a unit's own files over its `source`, which is the directory among its inputs that no module calls. */
export function rootsOf(sources: SourceFiles, stack: Stack): string[] {
  if (stack.kind === "terraform") return [stack.directory];
  const files = stack.inputs.filter((input) => input.kind === "hcl" && isModuleFile(input.name));
  const directories = [...new Set([stack.directory, ...files.map((input) => posix.dirname(input.name))])];
  const called = new Set(directories.flatMap((directory) => callsIn(sources, directory)).map((call) => call.directory));
  return directories.filter((directory) => directory === stack.directory || !called.has(directory));
}

function callsIn(sources: SourceFiles, directory: string): { name: string; directory: string | undefined }[] {
  return sources.inDirectory(directory).flatMap(({ file, module }) =>
    blocksOf(file.body, "module").flatMap(({ labels: [name = ""], body }) => {
      const expression = attributeOf(body, "source")?.value;
      if (expression === undefined) return [];
      const source = valueIn(module, expression);
      const isLocal = typeof source === "string" && /^\.\.?(\/|$)/.test(source);
      return [{ name, directory: isLocal ? posix.join(directory, source, ".").replace(/\/$/, "") : undefined }];
    }),
  );
}
