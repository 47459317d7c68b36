import type { Declare } from "../command.ts";

/** Commands that only Holdfast itself starts. */
export const runnerCommands: Declare = (program, act) => {
  program
    .command("keep-claims", { hidden: true })
    .description("renew the claims of a killed Holdfast while its engines finish")
    .action(act(async () => (await import("../handlers/keep-claims.ts")).keepClaims));
};
