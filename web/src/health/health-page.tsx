import type { ReactNode } from "react";
import { count } from "../../../src/base/words.ts";
import type { StackRow } from "../../../src/server/api-types.ts";
import { address } from "../data/api.ts";
import { Link, useRoute, useTitle } from "../data/route.tsx";
import { StackTable } from "../fleet/stack-table.tsx";
import { HEALTH_ORDER, HealthFilters } from "../parts/health.tsx";
import { Empty } from "../parts/notice.tsx";
import { matching, Search } from "../parts/search.tsx";
import { byPath } from "../parts/state.tsx";

const NOT_HEALTHY = HEALTH_ORDER.filter((health) => health !== "healthy");

/** Among the unknown, a look that has failed matters more than a stack with nothing to judge. */
function worstFirst(a: StackRow, b: StackRow): number {
  const rank = ({ health, unjudged }: StackRow): number => HEALTH_ORDER.indexOf(health) + (unjudged ? 0.5 : 0);
  return rank(a) - rank(b) || byPath(a, b);
}

function headline(stacks: StackRow[]): string {
  const worst = NOT_HEALTHY.find((health) => stacks.some((row) => row.health === health));
  if (worst === undefined) return stacks.length === 0 ? "Health" : "Every stack is healthy";
  const amount = count(stacks.filter((row) => row.health === worst).length, "stack is", "stacks are");
  return `${amount} ${worst === "unknown" ? "of unknown health" : worst}`;
}

export function HealthPage({ stacks }: { stacks: StackRow[] }): ReactNode {
  useTitle("Health");
  const { health, q = "" } = Object.fromEntries(useRoute().searchParams);
  const unwell = stacks.filter((row) => row.health !== "healthy");
  const found = matching(unwell, q);
  const shown = found.filter((row) => !health || row.health === health).sort(worstFirst);
  const nothing = stacks.length === 0 ? "No stacks yet" : "Nothing is unhealthy, progressing or unknown";
  return (
    <>
      <div>
        <h1>{headline(stacks)}</h1>
        <p className="facts">
          <span>Whether what was last applied works, by its Kubernetes objects.</span>
          {unwell.length < stacks.length && (
            <Link to={address("/", { health: "healthy" })}>{stacks.length - unwell.length} healthy</Link>
          )}
        </p>
      </div>
      <section aria-label="Not healthy" className="all-stacks">
        <div className="toolbar">
          <Search />
          <HealthFilters stacks={found} />
        </div>
        <div className="panel">
          {shown.length > 0 ? (
            <StackTable stacks={shown} ofHealth />
          ) : (
            <Empty title={unwell.length > 0 ? "No stack matches" : nothing} />
          )}
        </div>
      </section>
    </>
  );
}
