/**
 * Which commands of a unit need Terragrunt, as far as the unit's files show. For any other, Terragrunt would only work out
 * again the directory and the environment that it gave the engine earlier in the run.
 */
import type { Attribute, Block, Body } from "../../hcl/ast.ts";
import { readFiles } from "../../hcl/module-files.ts";
import { attributeOf, stringOf, walkBody } from "../../hcl/walk.ts";
import { isEngineName } from "../versions/tools.ts";
import { listIn } from "./extra-arguments.ts";

/** The commands, and `AUTO_INIT` if the unit may rely on Terragrunt running `init` by itself. */
export type Involvement = "always" | readonly string[];

export const AUTO_INIT = "auto-init";

export function involves(involvement: Involvement, step: string): boolean {
  return involvement === "always" || involvement.includes(step);
}

/** The commands that the engine can be given directly. */
export const DIRECT_COMMANDS = ["plan", "apply", "show", "state", "workspace"];

/** What is known to be the same for every command, and to start no program. */
const INERT = new Set([
  "dependencies",
  "feature",
  "generate",
  "include",
  "inputs",
  "locals",
  "remote_state",
  "terraform_version_constraint",
  "terragrunt_version_constraint",
]);
const VARYING_CALLS = ["run_cmd", "get_terraform_command", "get_terraform_cli_args"];
/** Terragrunt may run these hooks at any start. */
const IMPLICIT_STEPS = ["init", "init-from-module", "terragrunt-read-config"];
const TERRAGRUNT_VARIABLE = /^(TG|TERRAGRUNT)_/;
const INERT_VARIABLE = /_(LOG_\w+|NON_INTERACTIVE|NO_COLOR|TF_?PATH|TF_FORWARD_STDOUT|PARALLELISM)$/;

/** `files` are all of the unit's Terragrunt files. */
export function involvementIn(files: string[], env: NodeJS.ProcessEnv): Involvement {
  const set = Object.keys(env).filter((name) => env[name] !== undefined);
  if (set.some((name) => TERRAGRUNT_VARIABLE.test(name) && !INERT_VARIABLE.test(name))) return "always";
  return combined(
    readFiles(files).map(({ filename, body, diagnostics }) =>
      diagnostics.length === 0 && !filename.endsWith(".json") ? inBody(body) : "always",
    ),
  );
}

export function combined(parts: Involvement[]): Involvement {
  return parts.includes("always") ? "always" : [...new Set(parts.flat())];
}

function inBody(body: Body): Involvement {
  const parts = [...body.attributes.map(inAttribute), ...body.blocks.map(inBlock)];
  walkBody(body, (node) => {
    if (node.kind === "call" && VARYING_CALLS.includes(node.name)) parts.push("always");
  });
  return combined(parts);
}

function inAttribute({ name, value }: Attribute): Involvement {
  if (name === "prevent_destroy") return ["plan", "apply"];
  // Any other program may be a wrapper.
  const isInert = name === "terraform_binary" ? isEngineName(stringOf(value)) : INERT.has(name);
  return isInert ? [] : "always";
}

/** An `after_hook` or an `error_hook` may remove what the next start would put back, such as a generated file. */
function inBlock(block: Block): Involvement {
  const { type, body } = block;
  switch (type) {
    case "terraform":
      return combined(body.blocks.map(inBlock));
    case "before_hook": {
      const commands = listIn(block, "commands");
      return !commands || commands.some((command) => IMPLICIT_STEPS.includes(command)) ? "always" : commands;
    }
    case "extra_arguments": {
      if (attributeOf(body, "env_vars")) return "always";
      const commands = attributeOf(body, "commands")?.value;
      const isBuiltIn = commands?.kind === "call" && commands.name.startsWith("get_terraform_commands_that_need_");
      return isBuiltIn ? ["plan", "apply"] : (listIn(block, "commands") ?? DIRECT_COMMANDS);
    }
    case "dependency": {
      // Terragrunt reads outputs with the dependency's own engine, and may mock them for some commands.
      const skips = attributeOf(body, "skip_outputs")?.value;
      if (skips?.kind !== "literal" || skips.value !== true) return [AUTO_INIT, "plan", "apply"];
      return attributeOf(body, "mock_outputs_allowed_terraform_commands") ? ["plan", "apply"] : [];
    }
    default:
      return INERT.has(type) ? [] : "always";
  }
}
