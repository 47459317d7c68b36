import type { ReactNode } from "react";
import { formatDuration } from "../../../src/base/duration.ts";
import type { RunRecord } from "../../../src/ledger/records.ts";
import { Link, stackAddress } from "../data/route.tsx";
import { Empty } from "./notice.tsx";
import { Counts } from "./plan.tsx";
import { Commit } from "./revision.tsx";
import { StackName } from "./stack-link.tsx";
import { Outcome } from "./state.tsx";
import { Time } from "./time.tsx";

export function Runs({ runs, withStack = false }: { runs: RunRecord[]; withStack?: boolean }): ReactNode {
  if (runs.length === 0) return <Empty title="Nothing has run yet" />;
  return (
    <table className="runs" aria-label="Runs">
      <thead>
        <tr>
          <th>Outcome</th>
          <th>{withStack ? "Stack" : "Run"}</th>
          <th className="wide-only">Result</th>
          <th className="wide-only">Revision</th>
          <th className="wide-only end">Took</th>
          <th className="end">Started</th>
        </tr>
      </thead>
      <tbody>
        {runs.map(({ id, stack, intent, outcome, plan, reasons, approvedBy, revision, startedAt, endedAt }) => (
          <tr key={id}>
            <td>
              <Outcome outcome={outcome} />
            </td>
            <td>
              <Link className="stack-link" data-row to={stackAddress(stack, { run: id })}>
                {withStack ? <StackName path={stack} /> : intent}
              </Link>{" "}
              {withStack && intent !== "apply" && <span className="tag">{intent}</span>}
            </td>
            <td className="wide-only quiet">
              {plan && Object.keys(plan.counts).length > 0 ? <Counts counts={plan.counts} /> : reasons[0]}
              {approvedBy && ` · approved by ${approvedBy}`}
            </td>
            <td className="wide-only quiet">
              <Commit revision={revision} />
            </td>
            <td className="wide-only end quiet">{formatDuration(Date.parse(endedAt) - Date.parse(startedAt))}</td>
            <td className="end quiet">
              <Time at={startedAt} />
            </td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}
