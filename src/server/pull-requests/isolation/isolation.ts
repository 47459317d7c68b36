import type { Settings } from "../../../fleet/settings/schema.ts";
import type { Order } from "../worker/messages.ts";

/** A place where a pull request's code can run. */
export interface Isolation {
  /** For `doctor`. */
  readonly description: string;
  /** The largest archive that it can be sent. */
  readonly maxBytes: number;
  /** Markdown that says how plans get credentials here. Absent where they have the daemon's. */
  readonly credentialsAdvice?: string;
  /** Whether plans get the daemon's value of this variable, or one in its place. */
  provides(variable: string): boolean;
  /** Whether plans can read this file of the daemon's machine. */
  reads(path: string): boolean;
  /** Throws unless plans can run here. */
  check(): Promise<void>;
  /** Starts a new worker. What it answers may have been written by the pull request's code. */
  run(order: Order, archive: Buffer, watch: Watch): Promise<unknown>;
}

export interface Watch {
  signal: AbortSignal;
  onOutput(text: string): void;
}

/** The daemon that plans must be kept from. */
export interface Host {
  /** Its data directory. `doctor` may not know it. */
  data: string | undefined;
  /** Tells its fleet from those of other daemons. */
  id: string;
  /** Without Holdfast's own secrets. */
  env: NodeJS.ProcessEnv;
  /** Whether its own runs are Jobs, whose files and variables lie in Secrets beside the ledger. */
  runsJobs?: boolean;
  /** Those in force. */
  settings: Settings;
}

export const HOW_TO_ISOLATE =
  "On Linux, install bubblewrap, slirp4netns and iproute2, and allow unprivileged user namespaces and /dev/net/tun. " +
  "In Kubernetes, set --plan-namespace " +
  "(in the chart, serve.plans.isolation: job). To run them with all of the daemon's rights, set --plan-isolation none.";
