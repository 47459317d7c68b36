import { once } from "node:events";
import { codeOf, messageOf, messageWithHint, UserError } from "../src/base/errors.ts";
import { type Cleanup, runCleanups } from "./cleanups.ts";

interface Script {
  /** Aborted by Ctrl-C and its kin, which no longer end the process. */
  signal: AbortSignal;
  /** Runs `cleanup` however the script ends. The newest runs first. */
  defer(cleanup: Cleanup): void;
}

/** The frame of `npm run demo` and its kin. What the user can put right gets no stack trace. */
export async function script(main: (script: Script) => Promise<void>): Promise<void> {
  const controller = new AbortController();
  const cleanups: Cleanup[] = [];
  for (const name of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(name, () => controller.abort());
  try {
    await main({ signal: controller.signal, defer: (cleanup) => void cleanups.push(cleanup) });
  } catch (error) {
    process.exitCode = controller.signal.aborted ? 130 : 1;
    if (!controller.signal.aborted) console.error(describe(error));
  }
  await runCleanups(cleanups);
}

function describe(error: unknown): unknown {
  if (error instanceof UserError) return messageWithHint(error);
  return codeOf(error)?.startsWith("ERR_PARSE_ARGS") ? messageOf(error) : error;
}

export async function untilAborted(signal: AbortSignal): Promise<void> {
  if (!signal.aborted) await once(signal, "abort");
}
