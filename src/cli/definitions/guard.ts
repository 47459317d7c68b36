import { type Declare, examples } from "../command.ts";

export const guardCommands: Declare = (program, act) => {
  program
    .command("restore")
    .description("commit the last good tree, plus what was added or changed since a collapse")
    .argument("[rev]", "the commit that deleted the files; by default, the collapse that HEAD suffers from")
    .option("--good <rev>", "put back all that was lost since this revision, which a collapse's hold names")
    .addHelpText("after", "\nIt never pushes, rewrites history or overwrites a file.")
    .addHelpText("after", examples("holdfast restore", "holdfast restore --good 4e1d07c2", "holdfast restore HEAD~2"))
    .action(act(async () => (await import("../commands/restore.ts")).restoreCommand));
};
