import type { ReactNode } from "react";
import type { DriftGroup } from "../../../src/drift/report.ts";
import type { StackState } from "../../../src/reconcile/status.ts";
import type { StackRow } from "../../../src/server/api-types.ts";
import { address } from "../data/api.ts";
import { Link, stackAddress } from "../data/route.tsx";
import { useRead } from "../data/use-read.ts";
import { useFolded } from "../parts/folded.tsx";
import { Counts } from "../parts/plan.tsx";
import { StackLinks } from "../parts/stack-link.tsx";
import { STATE_ORDER, STATES, State } from "../parts/state.tsx";

const FOLDED = 6;

interface Matter {
  state: StackState;
  cause: string;
  stacks: string[];
  counts?: StackRow["counts"];
  /** Where it is dealt with, if that is not the page of its stack. */
  to?: string;
}

/** One matter for each cause, however many stacks it reaches. */
function mattersOf(stacks: StackRow[], drift: DriftGroup[]): Matter[] {
  const drifted = new Set(stacks.flatMap(({ path, state }) => (state === "drifted" ? [path] : [])));
  const explained = new Set(drift.flatMap((group) => group.stacks));
  const byCause = new Map<string, Matter>();
  for (const { path, state, reasons, counts } of stacks) {
    if (drifted.has(path) && explained.has(path)) continue;
    // The reason of a removed stack is a command with its path, which no two would share.
    const reason = state === "removed" ? undefined : reasons[0];
    const cause = reason?.split("\n")[0] ?? STATES[state].meaning;
    const known = byCause.get(state + cause);
    if (known) known.stacks.push(path);
    else byCause.set(state + cause, { state, cause, stacks: [path], counts });
  }
  const causes = drift
    .filter((group) => group.stacks.some((path) => drifted.has(path)))
    .map(
      ({ id, title, stacks }): Matter => ({
        state: "drifted",
        cause: title,
        stacks,
        to: address("/drift", { group: id }),
      }),
    );
  return [...byCause.values(), ...causes].sort(
    (a, b) => STATE_ORDER.indexOf(a.state) - STATE_ORDER.indexOf(b.state) || b.stacks.length - a.stacks.length,
  );
}

export function Attention({ stacks, runs }: { stacks: StackRow[]; runs: number }): ReactNode {
  const findings = stacks.reduce((sum, row) => sum + row.findings, 0);
  const drift = useRead("/api/drift", {}, findings && `${findings} ${runs}`);
  const [shown, more] = useFolded(mattersOf(stacks, drift.data?.groups ?? []), FOLDED, "cause");
  return (
    <section aria-label="Needs a person" className="panel attention">
      <ul>
        {shown.map(({ state, cause, stacks, counts, to }) => (
          <li key={to ?? state + cause} data-state={state}>
            <State state={state} />
            <div>
              <p className="cause">{cause}</p>
              <p className="facts">
                <StackLinks paths={stacks} limit={3} />
                {stacks.length === 1 && counts && <Counts counts={counts} />}
              </p>
            </div>
            <Link className="button" data-row to={to ?? stackAddress(stacks[0] ?? "")} aria-label={`Review: ${cause}`}>
              Review
            </Link>
          </li>
        ))}
      </ul>
      {more}
    </section>
  );
}
