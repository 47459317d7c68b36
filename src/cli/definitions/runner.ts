import type { Declare } from "../command.ts";

/** Commands that only Holdfast itself starts. */
export const runnerCommands: Declare = (program, act) => {
  program
    .command("runner", { hidden: true })
    .description("do the work of one Kubernetes Job")
    .argument("<namespace>")
    .argument("<mailbox>", "the Secret that assigns the work and takes its result")
    .action(act(async () => (await import("../commands/runner.ts")).runnerCommand));

  program
    .command("review-worker", { hidden: true })
    .description("read or plan a pull request for the daemon")
    .argument("<directory>", "where to lay it out")
    .action(act(async () => (await import("../commands/review-worker.ts")).reviewWorkerCommand));

  program
    .command("keep-claims", { hidden: true })
    .description("renew the claims of a killed Holdfast while its engines finish")
    .action(act(async () => (await import("../commands/keep-claims.ts")).keepClaimsCommand));
};
