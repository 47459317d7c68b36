import type { ReactNode } from "react";
import type { Health as Verdict } from "../../../src/ledger/health.ts";
import type { StackRow } from "../../../src/server/api-types.ts";
import { Filter } from "./filter.tsx";
import { Time } from "./time.tsx";

/** The worst first. Each has a shape of its own, as states have. */
export const HEALTHS: Record<Verdict, { shape: string; meaning: string }> = {
  unhealthy: { shape: "M8 2.5l6 11H2zM8 6.8v2.9M8 11.6v.1", meaning: "Something has failed, or has been deleted." },
  progressing: { shape: "M4 8l4-4 4 4M4 12.5l4-4 4 4", meaning: "Something is still coming up." },
  unknown: {
    shape: "M5.3 5.5a2.7 2.7 0 1 1 4 2.4C8.4 8.4 8 8.9 8 10M8 13v.1",
    meaning: "Nothing says whether it works.",
  },
  healthy: {
    shape: "M8 13.3L2.9 8.2A3.2 3.2 0 0 1 8 4.4a3.2 3.2 0 0 1 5.1 3.8z",
    meaning: "Every Kubernetes object is there, and works.",
  },
};

export const HEALTH_ORDER = Object.keys(HEALTHS) as Verdict[];

export function HealthIcon({ health }: { health: Verdict }): ReactNode {
  return (
    <svg className="icon" data-health={health} viewBox="0 0 16 16" aria-hidden="true">
      <path d={HEALTHS[health].shape} />
    </svg>
  );
}

export function Health({
  health,
  unjudged,
  amount,
}: Pick<StackRow, "health" | "unjudged"> & { amount?: number }): ReactNode {
  return (
    <span className="state" data-health={health} title={unjudged}>
      <HealthIcon health={health} />
      {amount === undefined ? health : `${amount} ${health}`}
    </span>
  );
}

export function HealthSince({ at }: { at: string | undefined }): ReactNode {
  return (
    at && (
      <span className="quiet">
        since <Time at={at} />
      </span>
    )
  );
}

export function HealthFilters({ stacks }: { stacks: StackRow[] }): ReactNode {
  return (
    <div className="filters">
      {HEALTH_ORDER.map((health) => (
        <Filter
          key={health}
          name="health"
          value={health}
          title={HEALTHS[health].meaning}
          amount={stacks.filter((row) => row.health === health).length}
        >
          <Health health={health} />
        </Filter>
      ))}
    </div>
  );
}
