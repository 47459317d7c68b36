import { readFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { shellCommand } from "../../src/base/words.ts";
import type { Lab } from "../lab.ts";
import { writeFiles } from "../repository.ts";

export interface EngineLog {
  /** The lab's PATH, behind wrappers that write to the log. */
  PATH: string;
  /** One line for each engine started since `clear`: its name, its first argument and its directory. */
  calls(): string[];
  /** The stacks in which an engine was started since `clear`, sorted; with `command`, only tofu with that one. */
  stacks(command?: string): string[];
  clear(): void;
}

/** Records every start of an engine, so that a scene need not take Holdfast's word for what it ran. */
export function logEngines({ directory, env }: Lab): EngineLog {
  const log = join(directory, "engines.log");
  const wrapper = (name: string): string =>
    `#!/bin/sh\necho "${name} $1 $(pwd -P)" >>${shellCommand(log)}\nexec "$(PATH=${shellCommand(env.PATH ?? "")} command -v ${name})" "$@"\n`;
  const clear = (): void => writeFiles(directory, { "engines.log": "" });
  const calls = (): string[] => readFileSync(log, "utf8").split("\n").filter(Boolean);
  writeFiles(directory, { "bin/tofu": wrapper("tofu"), "bin/terragrunt": wrapper("terragrunt") });
  clear();
  return {
    PATH: [join(directory, "bin"), env.PATH].join(delimiter),
    calls,
    clear,
    stacks(command) {
      const matching = calls().filter((call) => command === undefined || call.startsWith(`tofu ${command} `));
      return [...new Set(matching.flatMap((call) => /stacks\/[\w-]+/.exec(call) ?? []))].sort();
    },
  };
}
