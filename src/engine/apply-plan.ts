/** Applies a saved plan, with the variables that the engine wants again at that point. */
import { writeFile } from "node:fs/promises";
import type { EngineErrorKind } from "./errors.ts";
import { EngineError, isEngineError } from "./errors.ts";
import type { Plan } from "./formats/plan.ts";
import type { CommandOptions, Commands } from "./process/command.ts";
import type { FirstTry } from "./terragrunt/first-try.ts";
import { SHIM_MARKER, shimForApply } from "./terragrunt/shim.ts";
import { rereadsVariables } from "./variable-flags.ts";

/** The engine refuses with these before it has changed anything. */
const REFUSED_ARGUMENTS: EngineErrorKind[] = ["stray-argument", "missing-variable", "no-shim"];

export interface Application {
  file: string;
  /** The `-var-file` flags that the plan was made with. */
  varFiles: string[];
  /** The plan's own. */
  variables: NonNullable<Plan["variables"]>;
  flags: string[];
  firstTry: FirstTry;
}

type Site = Pick<CommandOptions, "environment" | "directory" | "onMessage">;

export async function applyPlan(commands: Commands, site: Site, application: Application): Promise<void> {
  const shimFirst = application.firstTry.shimmed;
  if (site.environment.kind !== "terragrunt") return applyOneWay(commands, site, application, false);
  try {
    await applyOneWay(commands, site, application, shimFirst);
  } catch (first) {
    if (!(first instanceof EngineError && REFUSED_ARGUMENTS.includes(first.kind))) throw first;
    site.onMessage({
      type: "text",
      text: "the engine refused the arguments from Terragrunt: applying the same plan with others",
    });
    await applyOneWay(commands, site, application, !shimFirst).catch((second: unknown) => {
      throw isEngineError(second, "no-shim") ? first : second;
    });
  }
}

async function applyOneWay(commands: Commands, site: Site, application: Application, shimmed: boolean): Promise<void> {
  const { file, varFiles, variables, flags, firstTry } = application;
  const rereads = rereadsVariables(commands.identity);
  const shimSite = { directory: commands.scratchPath("shim"), env: site.environment.env, unit: site.directory };
  const shim = shimmed ? await shimForApply(shimSite, file, { keepVariables: rereads }) : {};
  const run = (more: string[], env: NodeJS.ProcessEnv = {}): Promise<unknown> => {
    const args = ["apply", ...flags, ...(rereads ? varFiles : []), ...more, shimmed ? SHIM_MARKER : file];
    return commands.run(args, "apply", { env: { ...shim, ...env } });
  };
  const plannedValues = (names: string[]): (readonly [string, unknown])[] =>
    names.filter((name) => name in variables).map((name) => [name, variables[name]?.value] as const);
  // Terragrunt evaluates a unit's inputs afresh, and may leave out the var files that beat them.
  const runWith = async (planned: (readonly [string, unknown])[]): Promise<unknown> => {
    if (planned.length === 0) return run([]);
    const values = commands.scratchPath("planned.tfvars.json");
    await writeFile(values, JSON.stringify(Object.fromEntries(planned)), { mode: 0o600 });
    return run([`-var-file=${values}`]);
  };
  const pinned = rereads ? plannedValues(firstTry.pinned) : [];
  try {
    await runWith(pinned).catch((error: unknown) => {
      // A value may not survive JSON, as a very long number does not.
      if (pinned.length === 0 || !isEngineError(error, "variable-mismatch")) throw error;
      return run([]);
    });
  } catch (error) {
    const missing = !rereads && isEngineError(error, "missing-variable");
    const names = missing || isEngineError(error, "variable-mismatch") ? error.namedVariables() : [];
    const planned = plannedValues(names);
    if (planned.length === 0) throw error;
    site.onMessage({ type: "text", text: `applying with the plan's own value of ${names.join(", ")}` });
    // OpenTofu 1.8 to 1.10 needs a variable to decrypt the plan, and takes no flag for it.
    if (missing) return void (await run([], Object.fromEntries(planned.map(asEnvironmentVariable))));
    await runWith(planned);
  }
}

function asEnvironmentVariable([name, value]: readonly [string, unknown]): [string, string] {
  return [`TF_VAR_${name}`, typeof value === "string" ? value : JSON.stringify(value)];
}
