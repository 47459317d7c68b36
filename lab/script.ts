import { messageOf, UserError } from "../src/base/errors.ts";

/** The error boundary of `npm test`, `npm run demo` and their kin: what the user can put right gets no stack trace. */
export async function script(main: () => Promise<void>): Promise<void> {
  try {
    await main();
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    process.stderr.write(`${[messageOf(error), error.hint ?? []].flat().join("\n")}\n`);
    process.exitCode = 1;
  }
}

export function untilInterrupted(): Promise<void> {
  return new Promise((resolve) => {
    for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => resolve());
  });
}
