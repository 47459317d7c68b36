import { pause } from "../../base/pause.ts";
import type { Forge, MergeGroup, PullRequest } from "../../forge/forge.ts";

interface Watching {
  forge: Pick<Forge, "pullRequests" | "mergeGroups">;
  pollMs: number;
  signal: AbortSignal;
}

/**
 * Stops `work` and gives `undefined` once the pull request has another head or is closed. Otherwise a plan that hangs
 * would keep its own fix, and every other pull request, waiting until `--plan-timeout`.
 */
export async function whileOpen<Result>(
  pull: PullRequest | MergeGroup,
  { forge, pollMs, signal }: Watching,
  work: (signal: AbortSignal) => Promise<Result>,
): Promise<Result | undefined> {
  signal.throwIfAborted();
  const stopping = new AbortController();
  const stop = (): void => stopping.abort();
  const watch = async (): Promise<void> => {
    for (await pause(pollMs, stopping.signal); !stopping.signal.aborted; await pause(pollMs, stopping.signal)) {
      // A forge that does not answer is no reason to stop.
      const open = await ("author" in pull ? forge.pullRequests() : forge.mergeGroups(pull.base)).catch(
        () => undefined,
      );
      if (open?.some(({ number, head }) => number === pull.number && head.commit === pull.head.commit) === false)
        stop();
    }
  };
  signal.addEventListener("abort", stop);
  void watch();
  try {
    return await work(stopping.signal);
  } catch (error) {
    if (signal.aborted || !stopping.signal.aborted) throw error;
    return undefined;
  } finally {
    stop();
    signal.removeEventListener("abort", stop);
  }
}
