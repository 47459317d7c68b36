import { once } from "node:events";
import { codeOf, messageOf, UserError } from "../src/base/errors.ts";

interface Script {
  /** Aborted by Ctrl-C and its kin, which no longer end the process. */
  signal: AbortSignal;
  /** Runs `cleanup` however the script ends. The newest runs first. */
  defer(cleanup: () => unknown): void;
}

/** The frame of `npm run demo` and its kin. What the user can put right gets no stack trace. */
export async function script(main: (script: Script) => Promise<void>): Promise<void> {
  const controller = new AbortController();
  const cleanups: (() => unknown)[] = [];
  for (const name of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(name, () => controller.abort());
  try {
    await main({ signal: controller.signal, defer: (cleanup) => void cleanups.unshift(cleanup) });
  } catch (error) {
    process.exitCode = controller.signal.aborted ? 130 : 1;
    if (!controller.signal.aborted) console.error(describe(error));
  }
  for (const cleanup of cleanups) await cleanup();
}

function describe(error: unknown): unknown {
  if (error instanceof UserError) return [error.message, error.hint ?? []].flat().join("\n");
  return codeOf(error)?.startsWith("ERR_PARSE_ARGS") ? messageOf(error) : error;
}

export async function untilAborted(signal: AbortSignal): Promise<void> {
  if (!signal.aborted) await once(signal, "abort");
}
