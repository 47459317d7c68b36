import { join } from "node:path";
import { setFlagsFromString } from "node:v8";
import { count } from "../../base/words.ts";
import { openFleetRepository } from "../../fleet/repository.ts";
import { type ServeFlags, serveOptions } from "../../server/options.ts";
import { handBack, runServer } from "../../server/serve.ts";
import type { Handler } from "../command.ts";
import { color } from "../output/style.ts";

export const serveCommand: Handler<ServeFlags & { handBack?: boolean }> = async (
  { cwd, env, trapSignals },
  _args,
  flags,
) => {
  if (flags.handBack) {
    const json = await handBack(await openFleetRepository(cwd, env), trapSignals());
    const text = `took back ${count(json.states.length, "changed state")}; the daemon's clone is now ${json.aside}`;
    return { json, text };
  }
  // This overwrites the arguments that `ps` shows, where a password in --repo would stay for as long as we run.
  if (process.argv.some((argument) => /:\/\/[^/]*@/.test(argument))) process.title = "holdfast serve";
  // On a large machine V8 lets the heap grow to four times what is live before it collects, and a daemon keeps that.
  setFlagsFromString("--heap-growing-percent=30");
  await runServer(await serveOptions(flags, cwd, env), {
    signal: trapSignals(),
    dashboard: join(import.meta.dirname, "web"),
    listening(signIn) {
      // Anything but a terminal is a log, which the token stays out of.
      if (process.stderr.isTTY) process.stderr.write(`\n  Dashboard  ${color.cyan(signIn)}\n\n`);
    },
  });
  return { json: { stopped: true }, text: "" };
};
