import { type ReactNode, useMemo } from "react";
import { count } from "../../../src/base/words.ts";
import type { DaemonView, FleetView, StackRow } from "../../../src/server/api-types.ts";
import { act } from "../data/api.ts";
import { useRoute, useTitle } from "../data/route.tsx";
import { Action } from "../parts/action.tsx";
import { Command } from "../parts/command.tsx";
import { Empty } from "../parts/notice.tsx";
import { Commit } from "../parts/revision.tsx";
import { byUrgency } from "../parts/state.tsx";
import { Time } from "../parts/time.tsx";
import { AllStacks } from "./all-stacks.tsx";
import { Attention, causesOf } from "./attention.tsx";
import { StateBar } from "./state-bar.tsx";

export function FleetPage({ fleet: { daemon, stacks }, runs }: { fleet: FleetView; runs: number }): ReactNode {
  const sorted = useMemo(() => stacks.toSorted(byUrgency), [stacks]);
  // A collapse holds every stack for one reason, which the banner gives.
  const needing = daemon.hold ? [] : sorted.filter((row) => causesOf(row).length > 0);
  const oneCause = useRoute().searchParams.has("cause");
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
          <StateBar stacks={stacks} />
          {needing.length > 0 && !oneCause && <Attention stacks={needing} runs={runs} />}
          <AllStacks stacks={sorted} />
        </>
      )}
    </>
  );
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
