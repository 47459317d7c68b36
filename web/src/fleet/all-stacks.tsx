import { type ReactNode, useMemo } from "react";
import type { StackRow } from "../../../src/server/api-types.ts";
import { setQuery, useRoute } from "../data/route.tsx";
import { Filter } from "../parts/filter.tsx";
import { HealthFilters } from "../parts/health.tsx";
import { Empty } from "../parts/notice.tsx";
import { Reason } from "../parts/reason.tsx";
import { matching, Search } from "../parts/search.tsx";
import { STATE_ORDER, STATES, State } from "../parts/state.tsx";
import { causesOf } from "./attention.tsx";
import { StackTable } from "./stack-table.tsx";

const NO_FILTER = { state: undefined, health: undefined, cause: undefined };

export function AllStacks({ stacks }: { stacks: StackRow[] }): ReactNode {
  const { state, health, cause, q = "" } = Object.fromEntries(useRoute().searchParams);
  const found = useMemo(
    () => matching(stacks, q).filter((row) => !cause || causesOf(row).some((one) => one.cause === cause)),
    [stacks, q, cause],
  );
  // The amount on a filter is what pressing it would show.
  const ofState = found.filter((row) => !state || row.state === state);
  const ofHealth = found.filter((row) => !health || row.health === health);
  const shown = ofState.filter((row) => !health || row.health === health);
  return (
    <section aria-label="All stacks" className="all-stacks">
      {cause && (
        <div className="panel chosen-cause">
          <h2>
            <Reason>{cause}</Reason>
          </h2>
          <button type="button" className="plain" onClick={() => setQuery(NO_FILTER)}>
            Show all causes
          </button>
        </div>
      )}
      <div className="toolbar">
        <Search />
        <div className="filters">
          <button type="button" aria-pressed={!state && !health} onClick={() => setQuery({ ...NO_FILTER, cause })}>
            all <span className="amount">{found.length}</span>
          </button>
          {STATE_ORDER.map((one) => (
            <Filter
              key={one}
              name="state"
              value={one}
              title={STATES[one].meaning}
              amount={ofHealth.filter((row) => row.state === one).length}
            >
              <State state={one} />
            </Filter>
          ))}
        </div>
        <HealthFilters stacks={ofState} />
      </div>
      <div className="panel">
        {shown.length > 0 ? (
          <StackTable stacks={shown} />
        ) : (
          <Empty title="No stack matches">
            <button type="button" onClick={() => setQuery({ ...NO_FILTER, q: undefined })}>
              Show all stacks
            </button>
          </Empty>
        )}
      </div>
    </section>
  );
}
