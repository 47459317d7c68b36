import { pause } from "../src/base/pause.ts";

/** Runs `pass` again and again, with a pause between. One that fails is ignored. Returns what stops it. */
export function repeat(pauseMs: number, pass: () => Promise<unknown>): () => Promise<void> {
  const stopping = new AbortController();
  const loop = (async () => {
    while (!stopping.signal.aborted) {
      await pass().catch(() => {});
      await pause(pauseMs, stopping.signal);
    }
  })();
  return () => {
    stopping.abort();
    return loop;
  };
}
