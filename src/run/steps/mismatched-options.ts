import { resolve } from "node:path";
import { UserError } from "../../base/errors.ts";
import { some } from "../../base/words.ts";
import { namesServer, planningOptions } from "../../engine/planning-options.ts";
import { type ExtraArguments, extraArgumentsIn } from "../../engine/terragrunt/extra-arguments.ts";
import type { Run } from "../context.ts";

/** By hand, `apply` plans with its own options. A saved plan is made without them, and so would apply something else. */
export function refuseMismatchedOptions({ request: { stack }, root, env }: Run): void {
  const inVariable = (name: string): string[] => planningOptions((env[name] ?? "").replace(/["']/g, "").split(/\s+/));
  const blocks = extraArgumentsIn(stack.terragruntFiles?.map((file) => resolve(root, file)) ?? []);
  const ofPlan = blocks.filter(({ commands }) => commands?.includes("plan") ?? true);
  refusePlanOnlyServers(blocks);
  if (ofPlan.some(({ computed }) => computed)) return;
  const planned = [
    ...ofPlan.flatMap(({ options }) => options),
    ...["TF_CLI_ARGS", "TF_CLI_ARGS_plan"].flatMap(inVariable),
    ...planningOptions(stack.settings.varFiles.map((file) => `-var-file=${file}`)),
  ];
  const refuse = (source: string, options: string[], hint: string): void => {
    const lost = options.filter((option) => !planned.includes(option));
    if (lost.length === 0) return;
    throw new UserError(`${source} gives ${some(lost)} to apply and not to plan, and Holdfast applies a saved plan`, {
      hint,
    });
  };
  refuse("TF_CLI_ARGS_apply", inVariable("TF_CLI_ARGS_apply"), "Put that in TF_CLI_ARGS_plan too.");
  for (const { name, options } of blocks.filter(({ commands }) => commands?.includes("apply")))
    refuse(`extra_arguments "${name}"`, options, 'Add "plan" to its commands.');
}

/** The guards would judge one cluster, and the apply would write to another. */
function refusePlanOnlyServers(blocks: ExtraArguments[]): void {
  const ofApply = blocks.filter(({ commands }) => commands?.includes("apply") ?? true);
  const applyGets = (name: string): boolean => ofApply.some(({ variables }) => variables?.includes(name) ?? true);
  for (const { name, variables = [] } of blocks.filter(({ commands }) => commands?.includes("plan"))) {
    const lost = variables.filter((variable) => namesServer(variable) && !applyGets(variable));
    if (lost.length === 0) continue;
    throw new UserError(`extra_arguments "${name}" gives ${some(lost)} to plan and not to apply`, {
      hint: 'Add "apply" to its commands.',
    });
  }
}
