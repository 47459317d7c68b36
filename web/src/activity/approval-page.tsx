import type { ReactNode } from "react";
import { count } from "../../../src/base/words.ts";
import type { ApprovedHold, HeldRun } from "../../../src/ledger/approvals.ts";
import type { AuditEntry } from "../../../src/server/api-types.ts";
import { Link, stackAddress, useTitle } from "../data/route.tsx";
import { useRead } from "../data/use-read.ts";
import { Identifier } from "../parts/identifier.tsx";
import { Empty, Loaded } from "../parts/notice.tsx";
import { Counts, Plan } from "../parts/plan.tsx";
import { Commits } from "../parts/revision.tsx";
import { Runs } from "../parts/runs.tsx";
import { StackLinks, StackName } from "../parts/stack-link.tsx";
import { DateTime } from "../parts/time.tsx";

const LATER_RUNS = 3;

export function sourceOf({ via, address }: AuditEntry): string | undefined {
  return via === "cli" ? "with the CLI" : address && `from ${address}`;
}

export function Guards({ of, limit }: { of: ApprovedHold; limit?: number }): ReactNode {
  const shown = of.objections.slice(0, limit);
  const rest = of.objections.length - shown.length + (of.omittedObjections ?? 0);
  return (
    <ul className="guards">
      {shown.map(({ guard, reason }, index) => (
        <li key={index}>
          <span className="tag">{guard}</span> <span className="verbatim">{reason}</span>
        </li>
      ))}
      {rest > 0 && <li className="quiet">and {count(rest, "more objection")}</li>}
    </ul>
  );
}

/** One approval of the audit trail. It is shown from the trail's own entry, so its address outlives the run. */
export function ApprovalPage({ approval, runs }: { approval: string; runs: number }): ReactNode {
  useTitle("Approval");
  return (
    <Loaded from={useRead("/api/audit", { approval })}>
      {({ entries: [entry] }) =>
        entry?.approved ? (
          <Approval entry={entry} approved={entry.approved} runs={runs} />
        ) : (
          <Empty title="The audit trail has no such approval">
            <Link to="/activity?tab=audit">Go to the audit trail</Link>
          </Empty>
        )
      }
    </Loaded>
  );
}

function Approval({ entry, approved, runs }: { entry: AuditEntry; approved: ApprovedHold; runs: number }): ReactNode {
  const { subject, stacks, omittedStacks, run } = approved;
  return (
    <div className="approval">
      <div>
        <h1>
          Approval for <StackName path={subject} />
        </h1>
        <p className="facts">
          <span>
            by <bdi>{entry.user}</bdi> {sourceOf(entry)}
          </span>
          <DateTime at={entry.at} />
          <code>{entry.target}</code>
          <Link to="/activity?tab=audit">Audit trail</Link>
        </p>
      </div>
      <section aria-label="Why it was held">
        <h2>Why it was held</h2>
        <div className="panel padded">
          <Guards of={approved} />
          {!run && stacks.length > 0 && (
            <p>
              <StackLinks paths={stacks} limit={10} /> {omittedStacks && `and ${count(omittedStacks, "other stack")}`}
            </p>
          )}
        </div>
      </section>
      {run && <ApprovedRun run={run} />}
      {run && <LaterRuns stack={subject} after={run.id} user={entry.user} version={runs} />}
    </div>
  );
}

function ApprovedRun({ run }: { run: HeldRun }): ReactNode {
  const reading = useRead("/api/run", { id: run.id });
  const kept = reading.data?.run;
  return (
    <section aria-label="The run that was approved">
      <h2>The run that was approved</h2>
      <div className="panel">
        <div className="panel-top">
          <Commits of={run} />
          <p className="facts">
            <Counts counts={run.counts} />
            {kept && <Link to={stackAddress(kept.stack, { tab: "log", run: kept.id })}>Read its log</Link>}
          </p>
        </div>
        {reading.error?.status === 404 ? (
          <Changes run={run} />
        ) : (
          <Loaded from={reading}>
            {({ run: { plan } }) => (plan ? <Plan plan={plan} /> : <Empty title="This run has no plan" />)}
          </Loaded>
        )}
      </div>
    </section>
  );
}

function Changes({ run: { changes, omittedChanges } }: { run: HeldRun }): ReactNode {
  return (
    <div className="plan">
      <p className="plan-note">
        This run has left the history, with its log and its values. This is what the audit trail kept of its plan.
      </p>
      {changes.map(({ action, address, name }, index) => (
        <p key={index} className="resource">
          <span className="action" data-action={action}>
            {action}
          </span>
          <span className="named">
            {name && <strong>{name}</strong>}
            <Identifier>{address}</Identifier>
          </span>
        </p>
      ))}
      {omittedChanges && <p className="plan-note">and {count(omittedChanges, "more change")}</p>}
    </div>
  );
}

/** A run records who approved it, and not which approval it used. So the heading claims no more than that. */
function LaterRuns({
  stack,
  after,
  user,
  version,
}: {
  stack: string;
  after: string;
  user: string;
  version: number;
}): ReactNode {
  const { runs = [] } = useRead("/api/runs", { stack, query: user, limit: 1000 }, version).data ?? {};
  const later = runs.filter(({ id, approvedBy }) => id > after && approvedBy === user).slice(-LATER_RUNS);
  if (later.length === 0) return null;
  return (
    <section aria-label="Later runs">
      <h2>Later runs with the same approver</h2>
      <div className="panel">
        <Runs runs={later.reverse()} />
      </div>
    </section>
  );
}
