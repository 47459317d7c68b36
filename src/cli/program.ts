import { Command } from "commander";
import manifest from "../../package.json" with { type: "json" };
import { type Act, type Declare, examples } from "./command.ts";
import { completionCommands } from "./definitions/completion.ts";
import { controllerCommands } from "./definitions/controller.ts";
import { driftCommands } from "./definitions/drift.ts";
import { fleetCommands } from "./definitions/fleet.ts";
import { guardCommands } from "./definitions/guard.ts";
import { reconcileCommands } from "./definitions/reconcile.ts";
import { rulesCommands } from "./definitions/rules.ts";
import { runnerCommands } from "./definitions/runner.ts";
import { serveCommands } from "./definitions/serve.ts";

const GROUPS: Declare[] = [
  fleetCommands,
  reconcileCommands,
  guardCommands,
  driftCommands,
  rulesCommands,
  serveCommands,
  controllerCommands,
  completionCommands,
  runnerCommands,
];

/** Every command with its flags and help. The reference page is generated from this. */
export function createProgram(act: Act): Command {
  const program = new Command("holdfast")
    .description("Keeps a fleet of OpenTofu, Terraform and Terragrunt stacks true to git.")
    .version(manifest.version)
    .option("-C <dir>", "run as if started in this directory")
    .option("--json", "print exactly one JSON object on stdout")
    .configureHelp({ showGlobalOptions: true })
    .exitOverride()
    .addHelpText("after", examples("holdfast list", "holdfast plan", "holdfast sync", "holdfast help drift"))
    .addHelpText("after", "\nExit codes: 0 all is well, 1 an error or a failed stack, 2 something needs a person.");
  for (const declare of GROUPS) declare(program, act);
  return program;
}
