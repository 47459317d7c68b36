/**
 * How to apply a unit's saved plan so that the engine takes it at once. A second try would run the unit's hooks again, so
 * for a unit that has any, what the engine would refuse is foreseen.
 */
import { readModuleFiles } from "../../hcl/module-files.ts";
import { attributeOf, blocksOf } from "../../hcl/walk.ts";
import type { EngineCall } from "../environment.ts";
import { variablesIn } from "../variable-flags.ts";
import { extraArgumentsIn, hooksIntoApply, splitsVariables } from "./extra-arguments.ts";

export interface FirstTry {
  /** Whether the plan file has to be hidden from Terragrunt, which would garble or drop the unit's variables. */
  shimmed: boolean;
  /** The variables that Terragrunt works out afresh, and that have to be what the plan had. */
  pinned: string[];
}

/** `planned` is how Terragrunt started the engine for the plan. That it is known shows that a shim is not bypassed. */
export function firstTryFor(files: string[], planned: EngineCall | undefined): FirstTry {
  const splits = splitsVariables(files);
  if (!planned || !hooksIntoApply(files)) return { shimmed: splits, pinned: [] };
  const blocks = extraArgumentsIn(files).filter(({ commands }) => commands?.includes("apply") ?? true);
  const options = blocks.flatMap((block) => block.options).filter((option) => option.startsWith("-var"));
  const bodies = readModuleFiles(planned.cwd).map(({ body }) => body);
  const ephemeral = bodies
    .flatMap((body) => blocksOf(body, "variable"))
    .flatMap(({ labels, body }) => (attributeOf(body, "ephemeral") ? labels : []));
  const encrypts =
    Boolean(planned.env.TF_ENCRYPTION) ||
    bodies.flatMap((body) => blocksOf(body, "terraform")).some(({ body }) => blocksOf(body, "encryption").length > 0);
  const needsAgain = options.length > 0 && (encrypts || ephemeral.length > 0);
  const names = [...variablesIn(planned.env), ...options.flatMap((option) => /^-var (.+)/.exec(option)?.[1] ?? [])];
  return {
    shimmed: splits || needsAgain || blocks.some(({ computed }) => computed),
    pinned: names.filter((name) => !ephemeral.includes(name)),
  };
}
