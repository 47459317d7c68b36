const cleanups: (() => unknown)[] = [];

/** Runs `cleanup` after the last test of this file, wherever it is called from. The newest runs first. */
export function afterFile(cleanup: () => unknown): void {
  cleanups.unshift(cleanup);
}

export async function runCleanups(): Promise<void> {
  for (const cleanup of cleanups.splice(0)) await cleanup();
}
