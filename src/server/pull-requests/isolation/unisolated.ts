import { rm } from "node:fs/promises";
import type { Host, Isolation } from "./isolation.ts";
import { askWorker, holdfastCommand, MAX_LOCAL_BYTES, newScratch } from "./local-worker.ts";

/** The worker is a plain child process, with all that the daemon's user may do. */
export function unisolated(variables: NodeJS.ProcessEnv, host: Host): Isolation {
  return {
    description: "plans of pull requests are not isolated: whoever gets one can act as an approver",
    maxBytes: MAX_LOCAL_BYTES,
    provides: () => true,
    reads: () => true,
    check: async () => {},
    async run(order, archive, watch) {
      const scratch = await newScratch(host);
      const argv = [...holdfastCommand(), "review-worker", scratch];
      try {
        return await askWorker({ argv, env: { ...host.env, ...variables } }, order, archive, watch);
      } finally {
        await rm(scratch, { recursive: true, force: true, maxRetries: 3 });
      }
    },
  };
}
