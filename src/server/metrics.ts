import { isDeepStrictEqual } from "node:util";
import { Histogram, Registry } from "prom-client";
import { gaugesIn, type Sample } from "../base/gauge.ts";
import type { Cause } from "../ledger/drift-records.ts";
import type { Health } from "../ledger/health.ts";
import type { Records } from "../ledger/ledger.ts";
import type { RunSummary } from "../ledger/records.ts";
import type { FleetStatus, StackState, StackStatus } from "../reconcile/status.ts";
import type { DaemonView } from "./api-types.ts";
import type { JsonFile } from "./json-file.ts";

export interface FleetFacts {
  status: FleetStatus;
  records: Records;
}

export interface Metrics {
  readonly contentType: string;
  /** Call it at every change of state, with every stack: it is how the time spent pending is known. */
  update(fleet: FleetFacts, now?: number): void;
  updateDaemon(daemon: Pick<DaemonView, "problems" | "fetchedAt">): void;
  observeRun(run: RunSummary): void;
  /** Call it after each sync. It counts as a success unless a stack failed or met a lock, or the fleet is held. */
  observeSync(status: FleetStatus, now?: number): void;
  render(): Promise<string>;
}

export const LAST_SUCCESS = "holdfast_last_success_timestamp_seconds";

/** Whether git has something that the state's stacks have not applied. */
const UNAPPLIED: Record<StackState, boolean> = {
  converged: false,
  drifted: false,
  removed: false,
  pending: true,
  running: true,
  held: true,
  failed: true,
  locked: true,
  blocked: true,
  manual: true,
};
const HEALTHS: Health[] = ["healthy", "progressing", "unhealthy", "unknown"];
const NO_FINDINGS: Record<Cause, number> = {
  admission: 0,
  controller: 0,
  manual: 0,
  deleted: 0,
  conflict: 0,
  normalized: 0,
  unstable: 0,
  unknown: 0,
};

const seconds = (time: string | number): number => Math.floor(new Date(time).getTime() / 1000);

/** `memory` keeps, by stack, since when git has been ahead of it, for the next process. */
export function createMetrics(memory?: JsonFile<Record<string, number>>): Metrics {
  const registry = new Registry();
  let fleet: FleetFacts = { status: { revision: "", stacks: [] }, records: new Map() };
  let daemon: Pick<DaemonView, "problems" | "fetchedAt"> = { problems: [] };
  let pendingSince = new Map(Object.entries(memory?.read() ?? {}));
  let succeededAt: number | undefined;

  const gauge = gaugesIn(registry);
  const time = (at: string | number | undefined, labels = {}): Sample[] => (at ? [[labels, seconds(at)]] : []);

  gauge("holdfast_stacks", "Stacks in each state.", ["state"], () => stateCounts(fleet.status));
  gauge("holdfast_stack_state", "1 for each stack that is not converged.", ["stack", "state"], () =>
    stackStates(fleet),
  );
  gauge("holdfast_stacks_by_health", "Stacks of each health.", ["health"], () =>
    HEALTHS.map((health) => [{ health }, fleet.status.stacks.filter((stack) => stack.health === health).length]),
  );
  gauge(
    "holdfast_stack_health",
    "1 for each stack whose objects are not known to be healthy.",
    ["stack", "health"],
    () =>
      fleet.status.stacks.flatMap(({ path, health, healthReasons }): Sample[] =>
        health && healthReasons ? [[{ stack: path, health }, 1]] : [],
      ),
  );
  gauge("holdfast_stack_paused", "1 for each paused stack.", ["stack"], () =>
    [...fleet.records.values()].filter(({ paused }) => paused).map(({ path }) => [{ stack: path }, 1]),
  );
  gauge("holdfast_stack_pending_since_timestamp_seconds", "Since when git has been ahead of a stack.", ["stack"], () =>
    [...pendingSince].flatMap(([stack, since]) => time(since, { stack })),
  );
  gauge("holdfast_stack_last_success_timestamp_seconds", "When a stack last converged.", ["stack"], () =>
    [...fleet.records.values()].flatMap(({ path, applied }) => time(applied?.at, { stack: path })),
  );
  gauge("holdfast_fleet_held", "1 while a collapse holds every stack.", [], () => [[{}, fleet.status.hold ? 1 : 0]]);
  gauge("holdfast_drift_findings", "Findings of each cause.", ["cause"], () =>
    Object.entries(findings(fleet).counts).map(([cause, amount]) => [{ cause }, amount]),
  );
  gauge("holdfast_drift_oldest_timestamp_seconds", "When each cause's oldest finding was first seen.", ["cause"], () =>
    [...findings(fleet).oldest].flatMap(([cause, at]) => time(at, { cause })),
  );
  gauge("holdfast_problem", "1 for each part of the daemon that cannot do its work.", ["source"], () =>
    daemon.problems.map(({ source }) => [{ source }, 1]),
  );
  gauge("holdfast_last_fetch_timestamp_seconds", "When the daemon last reached the remote.", [], () =>
    time(daemon.fetchedAt),
  );
  gauge(LAST_SUCCESS, "When a sync last ended with no failure, lock or collapse.", [], () => time(succeededAt));
  const durations = new Histogram({
    name: "holdfast_run_duration_seconds",
    help: "How long runs took.",
    labelNames: ["intent", "outcome"],
    buckets: [1, 2.5, 5, 10, 30, 60, 120, 300, 900, 3600],
    registers: [registry],
  });

  return {
    contentType: registry.contentType,
    update(facts, now = Date.now()) {
      fleet = facts;
      const since = ({ path }: StackStatus): number => {
        const { applied, lastAttempt } = facts.records.get(path) ?? {};
        const known = pendingSince.get(path);
        // Someone else may have applied it since.
        if (known !== undefined && !(applied && Date.parse(applied.at) > known)) return known;
        return lastAttempt ? Date.parse(lastAttempt.at) : now;
      };
      const unapplied = facts.status.stacks.filter(({ state }) => UNAPPLIED[state]);
      const before = pendingSince;
      pendingSince = new Map(unapplied.map((stack) => [stack.path, since(stack)]));
      if (!isDeepStrictEqual(before, pendingSince)) memory?.write(Object.fromEntries(pendingSince));
    },
    updateDaemon(view) {
      daemon = view;
    },
    observeRun({ intent, outcome, startedAt, endedAt }) {
      durations.observe({ intent, outcome }, Math.max(0, Date.parse(endedAt) - Date.parse(startedAt)) / 1000);
    },
    observeSync({ hold, stacks }, now = Date.now()) {
      if (!hold && !stacks.some(({ state }) => state === "failed" || state === "locked")) succeededAt = now;
    },
    render: () => registry.metrics(),
  };
}

function stateCounts({ stacks }: FleetStatus): Sample[] {
  return Object.keys(UNAPPLIED).map((state) => [{ state }, stacks.filter((stack) => stack.state === state).length]);
}

/** A stack that is being retried keeps the state of its last attempt, or each retry would restart an alert's `for`. */
function stackStates({ status, records }: FleetFacts): Sample[] {
  return status.stacks
    .filter(({ state }) => state !== "converged")
    .map(({ path, state }) => [
      { stack: path, state: (state === "running" && records.get(path)?.lastAttempt?.state) || state },
      1,
    ]);
}

function findings({ records }: FleetFacts): { counts: Record<Cause, number>; oldest: Map<Cause, string> } {
  const counts = { ...NO_FINDINGS };
  const oldest = new Map<Cause, string>();
  for (const { cause, firstSeen } of [...records.values()].flatMap(({ drift }) => drift?.findings ?? [])) {
    counts[cause]++;
    if (firstSeen <= (oldest.get(cause) ?? firstSeen)) oldest.set(cause, firstSeen);
  }
  return { counts, oldest };
}
