import type { ReactNode } from "react";
import { formatDuration } from "../../../src/base/duration.ts";
import type { RunSummary } from "../../../src/ledger/records.ts";
import { Link, stackAddress } from "../data/route.tsx";
import { useRead } from "../data/use-read.ts";
import { Loaded } from "./notice.tsx";
import { EmptyPage, Pager, usePaging } from "./paging.tsx";
import { Counts } from "./plan.tsx";
import { Commits } from "./revision.tsx";
import { StackName } from "./stack-link.tsx";
import { Outcome } from "./state.tsx";
import { DateTime } from "./time.tsx";

const INTENTS = { apply: "sync", preview: "preview", drift: "drift check", destroy: "destroy", exec: "exec" };

/** The runs of one stack or of all, as the address searches and pages them. */
export function RunHistory({ stack, version: news }: { stack?: string; version: number }): ReactNode {
  const { paging, version } = usePaging(news);
  return (
    <Loaded from={useRead("/api/runs", { ...paging, stack }, version)}>
      {({ runs, next }) => (
        <>
          {runs.length > 0 ? (
            <Runs runs={runs} withStack={stack === undefined} />
          ) : (
            <EmptyPage paging={paging} title="Nothing has run yet" />
          )}
          <Pager next={next} />
        </>
      )}
    </Loaded>
  );
}

export function Runs({ runs, withStack = false }: { runs: RunSummary[]; withStack?: boolean }): ReactNode {
  return (
    <table className="record runs" aria-label="Runs">
      <thead>
        <tr>
          <th>Outcome</th>
          <th>{withStack ? "Stack" : "Run"}</th>
          <th>Commits</th>
          <th className="end">Started</th>
        </tr>
      </thead>
      <tbody>
        {runs.map((run) => (
          <Row key={run.id} run={run} withStack={withStack} />
        ))}
      </tbody>
    </table>
  );
}

function Row({ run, withStack }: { run: RunSummary; withStack: boolean }): ReactNode {
  const { id, stack, intent, approvedBy, repeats, startedAt, endedAt } = run;
  return (
    <tr>
      <td>
        <Outcome run={run} />
      </td>
      <td>
        <Link className="stack-link" data-row to={stackAddress(stack, { run: id })}>
          {withStack ? <StackName path={stack} /> : INTENTS[intent]}
        </Link>{" "}
        {withStack && intent !== "apply" && <span className="tag">{INTENTS[intent]}</span>}{" "}
        {repeats && <span className="tag">{repeats} times</span>}
        <Result run={run} />
        {approvedBy && (
          <p className="quiet">
            approved by <bdi>{approvedBy}</bdi>
          </p>
        )}
      </td>
      <td>
        <Commits of={run} />
      </td>
      <td className="end quiet">
        <DateTime at={startedAt} />{" "}
        <p className="took">took {formatDuration(Date.parse(endedAt) - Date.parse(startedAt))}</p>
      </td>
    </tr>
  );
}

function Result({ run: { outcome, plan, reasons } }: { run: RunSummary }): ReactNode {
  if (outcome === "unchanged") return <p className="quiet">no changes</p>;
  if (outcome !== "failed" && plan && Object.keys(plan.counts).length > 0) {
    return (
      <p className="quiet">
        <Counts counts={plan.counts} />
      </p>
    );
  }
  return (
    <p className="quiet reason" title={reasons[0]}>
      {reasons[0]}
    </p>
  );
}
