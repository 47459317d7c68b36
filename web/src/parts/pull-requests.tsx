import type { ReactNode } from "react";
import type { Accepted, DaemonView, Offered, Opened } from "../../../src/server/api-types.ts";

interface PullRequestsProps {
  daemon: DaemonView;
  kind: Offered["kind"];
  /** Only those that are about one of these. */
  about?: string[];
  /** Leaves out those that keep another group of drift. */
  group?: string | undefined;
}

/** Links to the daemon's own pull requests, for as long as they are open. */
export function PullRequests({ daemon, kind, about, group }: PullRequestsProps): ReactNode {
  const wanted = about && new Set(about);
  return daemon.pullRequests
    ?.filter((one) => one.kind === kind && (!wanted || one.subjects.some((subject) => wanted.has(subject))))
    .filter((one) => !group || !one.group || one.group === group)
    .map(({ number, url }) => (
      <a key={number} href={url}>
        Pull request #{number}
      </a>
    ));
}

/** What to tell the person who has asked for it. */
export function isOpen({ number }: Opened): Accepted {
  return { message: `Pull request #${number} is open` };
}
