/**
 * A reused provider is started by Holdfast, outside Terragrunt. It must see the environment that the engine sees, or it
 * could reach another cluster, and no other engine may find it. This tells from a unit's files whether both hold.
 */
import { relative } from "node:path";
import type { Block, Body } from "../hcl/ast.ts";
import { readFiles } from "../hcl/module-files.ts";
import { attributeOf, walkBody } from "../hcl/walk.ts";

/** What is known to add nothing to the engine's environment but variables' values, and to start no program. */
const HARMLESS = new Set([
  "dependencies",
  "feature",
  "generate",
  "include",
  "inputs",
  "locals",
  "prevent_destroy",
  "remote_state",
  "terraform_binary",
  "terraform_version_constraint",
  "terragrunt_version_constraint",
]);
const TERRAGRUNT_VARIABLE = /^(TG|TERRAGRUNT)_/;
const HARMLESS_VARIABLE = /_(LOG_\w+|NON_INTERACTIVE|NO_COLOR|TF_?PATH|TF_FORWARD_STDOUT|PARALLELISM)$/;

/** What stands in the way of reusing providers, if anything. `files` are all of the unit's Terragrunt files. */
export function obstacleToReuse(files: string[], root: string, env: NodeJS.ProcessEnv): string | undefined {
  const variable = Object.keys(env).find((name) => TERRAGRUNT_VARIABLE.test(name) && !HARMLESS_VARIABLE.test(name));
  if (variable !== undefined) return `${variable} is set`;
  for (const { filename, body, diagnostics } of readFiles(files)) {
    const legible = diagnostics.length === 0 && !filename.endsWith(".json");
    const [found] = legible ? obstaclesIn(body) : ["syntax that Holdfast does not judge"];
    if (found !== undefined) return `${relative(root, filename)} has ${found}`;
  }
  return undefined;
}

function obstaclesIn(body: Body): string[] {
  const found = [
    ...body.attributes.map(({ name }) => name).filter((name) => !HARMLESS.has(name)),
    ...body.blocks.flatMap(obstaclesInBlock),
  ];
  walkBody(body, (node) => {
    if (node.kind === "call" && node.name === "run_cmd") found.push("run_cmd");
  });
  return found;
}

function obstaclesInBlock({ type, body }: Block): string[] {
  switch (type) {
    case "terraform":
      return body.blocks.flatMap(obstaclesInBlock);
    case "extra_arguments":
      return attributeOf(body, "env_vars") ? ["env_vars"] : [];
    case "dependency": {
      // Terragrunt reads outputs with the dependency's own engine.
      const skips = attributeOf(body, "skip_outputs")?.value;
      return skips?.kind === "literal" && skips.value === true ? [] : ["a dependency whose outputs it reads"];
    }
    default:
      return HARMLESS.has(type) ? [] : [type];
  }
}
