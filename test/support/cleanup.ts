import { type Cleanup, runCleanups } from "../../lab/cleanups.ts";

const cleanups: Cleanup[] = [];

/** Runs `cleanup` after the last test of this file, wherever it is called from. The newest runs first. */
export function afterFile(cleanup: Cleanup): void {
  cleanups.push(cleanup);
}

export function cleanUpFile(): Promise<void> {
  return runCleanups(cleanups);
}
