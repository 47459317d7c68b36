import { Argument } from "commander";
import { type Declare, examples } from "../command.ts";

export const completionCommands: Declare = (program, act) => {
  program
    .command("completion")
    .summary("print a script for shell completion")
    .description("Print the script that completes commands, flags and stacks in your shell.")
    .addArgument(new Argument("<shell>", "the shell to print it for").choices(["bash", "zsh", "fish"]))
    .addHelpText(
      "after",
      examples(
        "holdfast completion bash >> ~/.bashrc",
        "holdfast completion zsh >> ~/.zshrc    # after compinit",
        "holdfast completion fish > ~/.config/fish/completions/holdfast.fish",
      ),
    )
    .action(act(async () => (await import("../commands/completion.ts")).completionCommand));

  program
    .command("complete", { hidden: true })
    .description("print what the last word may become, for the completion scripts")
    .argument("<words...>", "the command line up to the cursor, after --")
    .action(act(async () => (await import("../commands/complete.ts")).completeCommand(program)));
};
