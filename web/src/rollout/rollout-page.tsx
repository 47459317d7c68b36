import { type ReactNode, useMemo } from "react";
import { count } from "../../../src/base/words.ts";
import type { FleetView, RolloutView, StackRow } from "../../../src/server/api-types.ts";
import { useRoute, useTitle } from "../data/route.tsx";
import { useRead } from "../data/use-read.ts";
import { Empty, Loaded, Loading } from "../parts/notice.tsx";
import { matching, Search } from "../parts/search.tsx";
import { isBehind } from "../parts/state.tsx";
import { Halt } from "./halt.tsx";
import { Wave } from "./wave.tsx";

const EXAMPLE = `rollout:
  waves:
    - { match: "*@staging", soak: 10m }
    - { match: "*@production" }`;

export function RolloutPage({ fleet: { daemon, stacks } }: { fleet: FleetView }): ReactNode {
  useTitle("Rollout");
  if (daemon.revision === undefined)
    return daemon.problems.length > 0 ? <Empty title="No revision is in force" /> : <Loading />;
  return <Rollout stacks={stacks} revision={daemon.revision.id} held={daemon.hold !== undefined} />;
}

function headline({ halts, waves }: RolloutView, stacks: StackRow[]): string {
  if (halts.length > 0) return `${count(halts.length, "change is", "changes are")} halted`;
  const waiting = waves.findIndex(({ waits }) => waits.length > 0);
  if (waiting >= 0) return `Wave ${waiting + 1} waits for wave ${(waves[waiting]?.waits[0]?.awaited ?? 0) + 1}`;
  const behind = stacks.filter(isBehind).length;
  return behind > 0 ? `${count(behind, "stack has", "stacks have")} a change to take` : "Nothing is rolling out";
}

function Rollout({ stacks, revision, held }: { stacks: StackRow[]; revision: string; held: boolean }): ReactNode {
  // A commit may change the waves and no row.
  const rollout = useRead(
    "/api/rollout",
    {},
    useMemo(() => [stacks, revision], [stacks, revision]),
  );
  const query = useRoute().searchParams.get("q") ?? "";
  const byPath = new Map(stacks.map((row) => [row.path, row]));
  const rowsOf = (paths: string[]): StackRow[] => paths.flatMap((path) => byPath.get(path) ?? []);
  return (
    <Loaded from={rollout}>
      {(view) => (
        <>
          <div>
            <h1>{held ? "The fleet is held" : headline(view, stacks)}</h1>
            <p className="quiet">
              A change that breaks {count(view.maxFailures, "stack")} is halted. A wave takes a change once those before
              it have it, are healthy, and have soaked.
            </p>
          </div>
          <section aria-label="Rollout" className="all-stacks">
            {view.halts.length + view.waves.length > 0 && (
              <div className="toolbar">
                <Search />
              </div>
            )}
            {view.halts.map((halt) => (
              <Halt
                key={halt.approval}
                halt={halt}
                broken={matching(rowsOf(halt.broken), query)}
                held={matching(rowsOf(halt.stacks), query)}
              />
            ))}
            {view.waves.map((wave, index) => (
              <Wave key={index} waves={view.waves} index={index} rows={rowsOf(wave.stacks)} query={query} />
            ))}
            {view.waves.length === 0 && (
              <div className="panel">
                <Empty title="This fleet has no waves">
                  <p>
                    To have production take a change only once staging is healthy, add to <code>holdfast.yaml</code>:
                  </p>
                  <pre className="example">{EXAMPLE}</pre>
                </Empty>
              </div>
            )}
          </section>
        </>
      )}
    </Loaded>
  );
}
