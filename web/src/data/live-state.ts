import type { FleetView, LiveEvent, StackRow } from "../../../src/server/api-types.ts";

const MOST_LOG_LINES = 5000;

export interface Live {
  fleet?: FleetView;
  /** Whether `fleet` may be out of date. */
  lost: boolean;
  /** Grows when a run ends, and at each connection, which may have missed some. */
  runs: number;
  /** The same for entries in the audit trail. */
  audits: number;
  log?: { stack: string; run: string; lines: string[] };
}

export function afterEvent(live: Live, event: LiveEvent | { type: "lost" }): Live {
  const { fleet } = live;
  switch (event.type) {
    case "lost":
      return { ...live, lost: true };
    case "fleet":
      return {
        fleet: { daemon: event.daemon, stacks: event.stacks },
        lost: false,
        runs: live.runs + 1,
        audits: live.audits + 1,
      };
    case "daemon":
      return { ...live, fleet: fleet && { ...fleet, daemon: event.daemon } };
    case "stacks":
      return { ...live, fleet: fleet && { ...fleet, stacks: merged(fleet.stacks, event.changed, event.gone) } };
    case "run":
      return { ...live, runs: live.runs + 1 };
    case "audit":
      return { ...live, audits: live.audits + 1 };
    case "signed-out":
      return live;
    case "log": {
      const lines = [...(event.reset ? [] : (live.log?.lines ?? [])), ...event.lines].slice(-MOST_LOG_LINES);
      return { ...live, log: { stack: event.stack, run: event.run, lines } };
    }
  }
}

function merged(rows: StackRow[], changed: StackRow[], gone: string[]): StackRow[] {
  const byPath = new Map([...rows, ...changed].map((row) => [row.path, row]));
  for (const path of gone) byPath.delete(path);
  return [...byPath.values()];
}
