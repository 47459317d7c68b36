import type { Command } from "commander";
import { type Declare, examples, positiveInteger, runnerOption } from "../command.ts";
import { isolationFlags } from "../isolation-flags.ts";
import { addresses } from "../plan-flags.ts";

const STACKS = "only these stacks, by name or by a quoted glob";

function runsStacks(command: Command): Command {
  return command
    .argument("[stack...]", STACKS)
    .option("--parallelism <n>", "how many stacks run at once; by default, as the settings say", positiveInteger)
    .option("--force", "run converged stacks too")
    .option("--target <address>", "plan only this resource or module, and what it depends on; repeatable", addresses)
    .option("--replace <address>", "plan to replace this resource; repeatable", addresses)
    .option("-v, --verbose", "print the engines' output as it comes");
}

export const reconcileCommands: Declare = (program, act) => {
  isolationFlags(program.command("doctor"))
    .description("check the settings, stacks, engines, ledger, cluster and the isolation of pull requests")
    .addHelpText("after", examples("holdfast doctor"))
    .action(act(async () => (await import("../commands/doctor.ts")).doctorCommand));

  program
    .command("explain")
    .description("show a stack's inputs, and why it is in its state")
    .argument("<stack>")
    .addHelpText("after", examples("holdfast explain stacks/app"))
    .action(act(async () => (await import("../commands/explain.ts")).explainCommand));

  program
    .command("status")
    .description("show where each stack stands, without running an engine")
    .argument("[stack...]", STACKS)
    .addHelpText("after", examples("holdfast status", "holdfast status --json"))
    .action(act(async () => (await import("../commands/status.ts")).statusCommand));

  runsStacks(program.command("plan"))
    .description("preview what `sync` would do, uncommitted changes included")
    .option("--comment", "in CI: plan what the pull request affects, and post the result on it")
    .addHelpText("after", examples("holdfast plan", "holdfast plan stacks/app", "holdfast plan --comment"))
    .action(act(async () => (await import("../commands/plan.ts")).planCommand));

  runsStacks(program.command("sync"))
    .description("plan, judge and apply every stack that differs from what was last applied")
    .option("--allow-dirty", "apply uncommitted changes")
    .option("--allow-older", "apply a revision that does not contain the latest one synced")
    .addOption(runnerOption())
    .addHelpText("after", "\nNaming a stack with `apply: manual` applies it. A glob never does.")
    .addHelpText(
      "after",
      examples(
        "holdfast sync",
        "holdfast sync --parallelism 8",
        "holdfast sync --force stacks/app",
        "holdfast sync stacks/app --replace random_password.db",
      ),
    )
    .action(act(async () => (await import("../commands/sync.ts")).syncCommand));

  program
    .command("approve")
    .description("release one hold for the next `sync`")
    .argument("<id>", "the id that `sync` or `status` printed")
    .option("--by <name>", "who approves, for the record; by default, git's user")
    .addHelpText("after", examples("holdfast approve 7c1e90ab52d4"))
    .action(act(async () => (await import("../commands/approve.ts")).approveCommand));

  program
    .command("pause")
    .description("keep every sync and daemon on this ledger from applying some stacks")
    .argument("<stack...>", "by name or by a quoted glob")
    .option("--reason <text>", "why, for whoever finds them paused")
    .option("--by <name>", "who pauses, for the record; by default, git's user")
    .addHelpText(
      "after",
      examples("holdfast pause stacks/db --reason 'restoring a backup'", "holdfast pause 'prod/**'"),
    )
    .action(act(async () => (await import("../commands/pause.ts")).pauseCommand));

  program
    .command("resume")
    .description("end a pause")
    .argument("<stack...>", "by name or by a quoted glob")
    .addHelpText("after", examples("holdfast resume stacks/db"))
    .action(act(async () => (await import("../commands/pause.ts")).resumeCommand));

  program
    .command("exec")
    .description("run any engine command with a stack's environment, hooks and claim, and no guard")
    .argument("<stack>")
    .argument("<args...>", "the engine's arguments, after --")
    .addHelpText("after", "\nIt exits as the engine does.")
    .addHelpText(
      "after",
      examples(
        "holdfast exec stacks/app -- state list",
        "holdfast exec stacks/app -- import kubernetes_namespace.app app",
      ),
    )
    .action(act(async () => (await import("../commands/exec.ts")).execCommand));

  program
    .command("history")
    .description("list past runs with the commits behind them, newest first")
    .argument("[stack...]", STACKS)
    .option("--resource <address>", "only the applies that changed this resource or module, with its values")
    .option("-n, --limit <n>", "how many", positiveInteger, 30)
    .addHelpText("after", examples("holdfast history", "holdfast history stacks/app --resource helm_release.app"))
    .action(act(async () => (await import("../commands/history.ts")).historyCommand));

  program
    .command("logs")
    .description("print the output of a run")
    .argument("[run]", "a run's id, or a stack or glob for its latest run; by default, the latest of all")
    .addHelpText("after", examples("holdfast logs stacks/app", "holdfast logs mjl4x2k91f0c"))
    .action(act(async () => (await import("../commands/logs.ts")).logsCommand));

  program
    .command("scrub")
    .description("clear the logs, error texts and plan values in the ledger, which may quote a secret")
    .option("--controller <namespace>", "clear the ledgers of that namespace's Terraform objects, and not a fleet's")
    .addHelpText("after", "\nOutcomes, holds and approvals stay, and no stack runs again because of it.")
    .addHelpText("after", examples("holdfast scrub", "holdfast scrub --controller flux-system"))
    .action(act(async () => (await import("../commands/scrub.ts")).scrubCommand));

  program
    .command("destroy")
    .description("destroy a removed stack from its last applied revision, behind an approval")
    .argument("<stack...>", "a glob matches only removed stacks, and each needs its own approval")
    .addHelpText(
      "after",
      "\nThe first call plans and gives an id. After `approve`, the next `destroy` or `sync` carries it out.",
    )
    .addOption(runnerOption())
    .addHelpText("after", examples("holdfast destroy stacks/old"))
    .action(act(async () => (await import("../commands/destroy.ts")).destroyCommand));

  program
    .command("forget")
    .description("drop a stack's record from the ledger, and leave its resources alone")
    .argument("<stack...>", "a glob matches only removed stacks")
    .option("--yes", "forget what a glob matches; without it, they are only listed")
    .addHelpText("after", examples("holdfast forget stacks/old"))
    .action(act(async () => (await import("../commands/forget.ts")).forgetCommand));

  program
    .command("move")
    .description("give a renamed stack its old state and record")
    .argument("<from>", "the removed stack")
    .argument("<to>", "the stack that it became")
    .addHelpText("after", examples("holdfast move stacks/old stacks/new"))
    .action(act(async () => (await import("../commands/move.ts")).moveCommand));
};
