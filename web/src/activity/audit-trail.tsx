import type { ReactNode } from "react";
import type { AuditEntry } from "../../../src/server/api-types.ts";
import { address } from "../data/api.ts";
import { Link } from "../data/route.tsx";
import { useRead } from "../data/use-read.ts";
import { Loaded } from "../parts/notice.tsx";
import { EmptyPage, Pager, usePaging } from "../parts/paging.tsx";
import { Counts } from "../parts/plan.tsx";
import { StackName } from "../parts/stack-link.tsx";
import { State } from "../parts/state.tsx";
import { DateTime } from "../parts/time.tsx";
import { Guards, sourceOf } from "./approval-page.tsx";

const GUARDS_IN_A_ROW = 3;

export function AuditTrail({ version: news }: { version: number }): ReactNode {
  const { paging, version } = usePaging(news);
  return (
    <Loaded from={useRead("/api/audit", paging, version)}>
      {({ entries, next }) => (
        <>
          {entries.length > 0 ? (
            <Entries entries={entries} />
          ) : (
            <EmptyPage paging={paging} title="Nobody has done anything yet" />
          )}
          <Pager next={next} />
        </>
      )}
    </Loaded>
  );
}

function Entries({ entries }: { entries: AuditEntry[] }): ReactNode {
  return (
    <table className="record audit" aria-label="Audit trail">
      <thead>
        <tr>
          <th>Action</th>
          <th>On</th>
          <th>By</th>
          <th className="end">When</th>
        </tr>
      </thead>
      <tbody>
        {entries.map((entry, index) => (
          <tr key={entry.approved?.key ?? index}>
            <td>
              {entry.outcome === "done" ? (
                <State state="converged" label={entry.action} />
              ) : (
                <State state="failed" label={`${entry.action} refused`} />
              )}
            </td>
            <td>
              <Subject entry={entry} />
            </td>
            <td>
              <bdi>{entry.user}</bdi> <span className="quiet whence">{sourceOf(entry)}</span>
            </td>
            <td className="end quiet">
              <DateTime at={entry.at} />
            </td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}

function Subject({ entry: { approved, target, reason, detail } }: { entry: AuditEntry }): ReactNode {
  if (!approved) {
    return (
      <>
        {target && <p>{target}</p>}
        {reason && (
          <p>
            <q>{reason}</q>
          </p>
        )}
        {detail && <p className="quiet verbatim">{detail}</p>}
      </>
    );
  }
  const { key, subject, run } = approved;
  return (
    <div className="approved">
      <Link className="stack-link" data-row to={address("/activity", { approval: key })}>
        <StackName path={subject} />
      </Link>
      <Guards of={approved} limit={GUARDS_IN_A_ROW} />
      <p className="facts">
        {run && <Counts counts={run.counts} />}
        <code>{target}</code>
        {run && <Link to={address("/activity", { approval: key })}>Show its run</Link>}
      </p>
    </div>
  );
}
