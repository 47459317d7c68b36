import { type ReactNode, useMemo } from "react";
import type { StackRow } from "../../../src/server/api-types.ts";
import { setQuery, useRoute, useTitle } from "../data/route.tsx";
import { Empty } from "../parts/notice.tsx";
import { matching, Search } from "../parts/search.tsx";
import { StackLink } from "../parts/stack-link.tsx";
import { STATE_ORDER, State } from "../parts/state.tsx";
import { Drawing } from "./drawing.tsx";
import { lineage } from "./groups.ts";

export function GraphPage({ stacks }: { stacks: StackRow[] }): ReactNode {
  useTitle("Graph");
  const { searchParams } = useRoute();
  const focus = searchParams.get("focus");
  const query = searchParams.get("q") ?? "";
  const family = useMemo(() => (focus ? lineage(stacks, focus) : stacks), [stacks, focus]);
  const found = matching(family, query);
  const shown = withDependencies(family, found);

  return (
    <>
      <div className="heading">
        <div>
          <h1>Dependencies</h1>
          <p className="quiet">
            A stack waits for those that its lines lead to on the left. Stacks in one box have the same dependencies.
          </p>
        </div>
      </div>
      <section aria-label="Dependency graph" className="all-stacks">
        <div className="toolbar">
          <Search />
          {focus && (
            <p className="facts">
              <span>
                Around <StackLink path={focus} />
              </span>
              <button type="button" className="plain" onClick={() => setQuery({ focus: undefined })}>
                Show the whole fleet
              </button>
            </p>
          )}
          <p className="facts legend">
            {STATE_ORDER.filter((state) => shown.some((row) => row.state === state)).map((state) => (
              <State key={state} state={state} />
            ))}
          </p>
        </div>
        <div className="panel graph">
          {shown.length === 0 ? (
            <Empty title={stacks.length === 0 ? "There are no stacks to draw" : "No stack matches"} />
          ) : (
            <Drawing stacks={shown} found={new Set(found)} />
          )}
        </div>
      </section>
    </>
  );
}

function withDependencies(stacks: StackRow[], found: StackRow[]): StackRow[] {
  const byPath = new Map(stacks.map((row) => [row.path, row]));
  const reached = new Set(found.map(({ path }) => path));
  for (const path of reached) for (const next of byPath.get(path)?.dependsOn ?? []) reached.add(next);
  return stacks.filter(({ path }) => reached.has(path));
}
