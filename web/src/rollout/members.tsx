import type { ReactNode } from "react";
import type { StackRow } from "../../../src/server/api-types.ts";
import { StackTable } from "../fleet/stack-table.tsx";
import { useFolded } from "../parts/folded.tsx";
import { byUrgency } from "../parts/state.tsx";

const FOLDED = 6;

/** The stacks of a wave or a halt, the most urgent first. */
export function Members({ label, rows }: { label: string; rows: StackRow[] }): ReactNode {
  const [shown, more] = useFolded(rows.toSorted(byUrgency), FOLDED, "stack");
  return (
    rows.length > 0 && (
      <div className="members">
        <StackTable label={label} stacks={shown} />
        {more}
      </div>
    )
  );
}
