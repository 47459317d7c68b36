import type { ReactNode } from "react";
import type { StackRow } from "../../../src/server/api-types.ts";
import { STATE_ORDER } from "../parts/state.tsx";

/** Each state's share of these stacks. */
export function StateBar({ stacks }: { stacks: StackRow[] }): ReactNode {
  return (
    <div className="bar" aria-hidden="true">
      {STATE_ORDER.map((state) => {
        const amount = stacks.filter((row) => row.state === state).length;
        return (
          amount > 0 && (
            <span key={state} data-state={state} style={{ flexGrow: amount }} title={`${amount} ${state}`} />
          )
        );
      })}
    </div>
  );
}
