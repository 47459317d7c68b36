import { relative, resolve } from "node:path";
import type { Command, Option } from "commander";
import { stackPaths } from "../../fleet/discover.ts";
import { openFleetRepository } from "../../fleet/repository.ts";
import { loadSettings } from "../../fleet/settings/load.ts";
import { workTree } from "../../git/work-tree.ts";
import type { Handler } from "../command.ts";

/** The arguments that take a stack, by their names in the help. */
const TAKES_STACKS = ["stack", "to", "run"];

/** The words before the cursor, as the program will read them. */
interface Typed {
  command: Command;
  args: string[];
  /** The value of `-C`. */
  directory: string;
  /** The flag whose value comes next. */
  open?: Option | undefined;
}

export function completeCommand(program: Command): Handler<object> {
  return async ({ cwd, env }, words) => {
    const [before, last = ""] = [words.slice(0, -1), words.at(-1)];
    const typed = read(program, before);
    // The shell gives the words as they were typed.
    const directory = resolve(
      cwd,
      typed.directory.replace(/^~(?=\/|$)/, () => env.HOME ?? "~"),
    );
    // What follows `--` is the engine's.
    const all = before.includes("--") ? [] : (fixedWords(program, typed, last) ?? (await stacksFrom(directory, env)));
    const candidates = all.filter((word) => word.startsWith(last) && !/\p{Cc}/u.test(word));
    return { json: { candidates }, text: candidates.join("\n") };
  };
}

function read(program: Command, words: string[]): Typed {
  const typed: Typed = { command: program, args: [], directory: "." };
  for (const word of words) {
    const named = typed.command.commands.find((command) => command.name() === word);
    if (typed.open) {
      if (typed.open.short === "-C") typed.directory = word;
      typed.open = undefined;
    } else if (word.startsWith("-")) {
      typed.open = flagsOf(typed.command).find(({ long, short, required }) => required && [long, short].includes(word));
    } else if (named) typed.command = named;
    else typed.args.push(word);
  }
  return typed;
}

/** What the program itself offers. `undefined` where a stack comes next. */
function fixedWords(program: Command, { command, args, open }: Typed, last: string): string[] | undefined {
  if (open) return open.argChoices ?? [];
  if (last.startsWith("-")) return flagsOf(command).flatMap(({ long, short }) => long ?? short ?? []);
  if (command === program) {
    const commands = program.createHelp().visibleCommands(program);
    return commands.map((one) => one.name());
  }
  const { registeredArguments } = command;
  const next = registeredArguments[args.length] ?? registeredArguments.find(({ variadic }) => variadic);
  return next && TAKES_STACKS.includes(next.name()) ? undefined : (next?.argChoices ?? []);
}

function flagsOf(command: Command): Option[] {
  return [...command.createHelp().visibleOptions(command), ...(command.parent?.options ?? [])];
}

/** By their paths from `cwd` where any lie below it, and otherwise by their ids. */
async function stacksFrom(cwd: string, env: NodeJS.ProcessEnv): Promise<string[]> {
  const repo = await openFleetRepository(cwd, env);
  const tree = await workTree(repo);
  const ids = stackPaths(tree, loadSettings(tree), env);
  const here = `${relative(repo.root, cwd)}/`;
  const below = ids.flatMap((id) => (id.startsWith(here) ? id.slice(here.length) : []));
  return below.length > 0 ? below : ids;
}
