import { bubblewrap } from "./bubblewrap.ts";
import type { Host, Isolation } from "./isolation.ts";
import { inJobs } from "./job.ts";
import type { IsolationOptions } from "./options.ts";
import { unisolated } from "./unisolated.ts";

export function openIsolation(options: IsolationOptions, host: Host): Isolation {
  switch (options.kind) {
    case "bubblewrap":
      return bubblewrap(options, host);
    case "job":
      return inJobs(options, host);
    case "none":
      return unisolated(options.env, host);
  }
}
