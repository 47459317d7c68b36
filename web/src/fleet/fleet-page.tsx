import { type ReactNode, useMemo } from "react";
import { count } from "../../../src/base/words.ts";
import type { StackState } from "../../../src/reconcile/status.ts";
import type { DaemonView, FleetView, StackRow } from "../../../src/server/api-types.ts";
import { act } from "../data/api.ts";
import { setQuery, useRoute, useTitle } from "../data/route.tsx";
import { Action } from "../parts/action.tsx";
import { Command } from "../parts/command.tsx";
import { Empty } from "../parts/notice.tsx";
import { Commit } from "../parts/revision.tsx";
import { matching, Search } from "../parts/search.tsx";
import { byUrgency, STATE_ORDER, STATES, State } from "../parts/state.tsx";
import { Time } from "../parts/time.tsx";
import { Attention } from "./attention.tsx";
import { StackTable } from "./stack-table.tsx";

export function FleetPage({ fleet: { daemon, stacks }, runs }: { fleet: FleetView; runs: number }): ReactNode {
  const sorted = useMemo(() => stacks.toSorted(byUrgency), [stacks]);
  // A collapse holds every stack for one reason, which the banner gives.
  const needing = daemon.hold ? [] : sorted.filter(({ state }) => STATES[state].person);
  useTitle("Fleet");
  return (
    <>
      <div className="heading">
        <div>
          <h1>{headline(daemon, stacks, needing.length)}</h1>
          <Source daemon={daemon} />
        </div>
        <Action run={() => act("/api/sync", {})}>Sync now</Action>
      </div>
      {stacks.length === 0 ? (
        <NoStacks daemon={daemon} />
      ) : (
        <>
          <div className="bar" aria-hidden="true">
            {tally(stacks).map(([state, amount]) => (
              <span key={state} data-state={state} style={{ flexGrow: amount }} title={`${amount} ${state}`} />
            ))}
          </div>
          {needing.length > 0 && <Attention stacks={needing} runs={runs} />}
          <AllStacks stacks={sorted} />
        </>
      )}
    </>
  );
}

function tally(stacks: StackRow[], always?: string): [StackState, number][] {
  return STATE_ORDER.map((state): [StackState, number] => [
    state,
    stacks.filter((row) => row.state === state).length,
  ]).filter(([state, amount]) => amount > 0 || state === always);
}

function headline(daemon: DaemonView, stacks: StackRow[], needing: number): string {
  const behind = stacks.filter(({ state }) => state !== "converged").length;
  if (daemon.hold) return "The fleet is held";
  if (stacks.length === 0) return "No stacks yet";
  if (needing > 0) return `${count(needing, "stack needs", "stacks need")} a person`;
  if (behind > 0) return `${behind} of ${count(stacks.length, "stack")} still to converge`;
  return stacks.length === 1 ? "The stack has converged" : `All ${stacks.length} stacks have converged`;
}

function Source({ daemon: { repository, branch, revision, fetchedAt } }: { daemon: DaemonView }): ReactNode {
  return (
    <p className="facts">
      <span title={repository}>
        {repository
          .replace(/(\.git)?\/?$/, "")
          .split(/[/:]/)
          .at(-1)}
        {branch && ` on ${branch}`}
      </span>
      {revision && <Commit revision={revision} />}
      {fetchedAt && (
        <span>
          fetched <Time at={fetchedAt} />
        </span>
      )}
    </p>
  );
}

function NoStacks({ daemon: { revision, problems } }: { daemon: DaemonView }): ReactNode {
  return (
    <div className="panel">
      {revision === undefined ? (
        <Empty title={problems.length > 0 ? "No revision is in force" : "Fetching the repository"}>
          <p>Stacks appear here as soon as a revision has been read.</p>
        </Empty>
      ) : (
        <Empty title="This revision has no stacks">
          <p>
            A stack is a Terragrunt unit, a directory that declares a <code>backend</code>, or one that{" "}
            <code>include</code> names in <code>holdfast.yaml</code>. To see what a checkout has:
          </p>
          <Command>holdfast list</Command>
        </Empty>
      )}
    </div>
  );
}

function AllStacks({ stacks }: { stacks: StackRow[] }): ReactNode {
  const { searchParams } = useRoute();
  const chosen = searchParams.get("state") ?? undefined;
  const query = searchParams.get("q") ?? "";
  const found = matching(stacks, query);
  const shown = chosen ? found.filter(({ state }) => state === chosen) : found;
  return (
    <section aria-label="All stacks" className="all-stacks">
      <div className="toolbar">
        <Search />
        <div className="filters">
          <button type="button" aria-pressed={!chosen} onClick={() => setQuery({ state: undefined })}>
            all <span className="amount">{found.length}</span>
          </button>
          {tally(found, chosen).map(([state, amount]) => (
            <button
              key={state}
              type="button"
              title={STATES[state].meaning}
              aria-pressed={state === chosen}
              onClick={() => setQuery({ state: state === chosen ? undefined : state })}
            >
              <State state={state} /> <span className="amount">{amount}</span>
            </button>
          ))}
        </div>
      </div>
      <div className="panel">
        {shown.length > 0 ? (
          <StackTable stacks={shown} />
        ) : (
          <Empty title="No stack matches">
            <button type="button" onClick={() => setQuery({ q: undefined, state: undefined })}>
              Show all stacks
            </button>
          </Empty>
        )}
      </div>
    </section>
  );
}
