import { isConstraint } from "../../engine/versions/constraint.ts";
import { type Constraint, isEngineName, type Versions } from "../../engine/versions/tools.ts";
import { mergedAttribute } from "./blocks.ts";
import type { Config } from "./config.ts";

/** What a unit's configuration says of its programs. `unseen` says that it includes a file that could not be read. */
export function versionsOf(unit: Config, unseen: boolean): Versions | undefined {
  const constraints = (["terraform", "terragrunt"] as const).flatMap((program): Constraint[] => {
    const { value, at = "" } = mergedAttribute(unit, `${program}_version_constraint`) ?? {};
    if (typeof value !== "string" || !isConstraint(value)) return [];
    return [{ text: value, at, ...(program === "terragrunt" && { tool: program }) }];
  });
  const named = mergedAttribute(unit, "terraform_binary")?.value ?? (unseen ? "other" : undefined);
  if (named === undefined) return constraints.length > 0 ? { constraints } : undefined;
  return { constraints, binary: typeof named === "string" && isEngineName(named) ? named : "other" };
}
