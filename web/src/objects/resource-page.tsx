import type { ReactNode } from "react";
import { count } from "../../../src/base/words.ts";
import type { RunRecord } from "../../../src/ledger/records.ts";
import { address } from "../data/api.ts";
import { Link, stackAddress, useTitle } from "../data/route.tsx";
import { useRead } from "../data/use-read.ts";
import { Identifier } from "../parts/identifier.tsx";
import { Banner, Empty, Loaded } from "../parts/notice.tsx";
import { Plan } from "../parts/plan.tsx";
import { Commits } from "../parts/revision.tsx";
import { StackLink } from "../parts/stack-link.tsx";
import { Outcome } from "../parts/state.tsx";
import { DateTime } from "../parts/time.tsx";

const MOST_RUNS = 50;

interface ResourcePageProps {
  resource: string;
  /** Without one, the history is that of this address in every stack. */
  stack: string | undefined;
  runs: number;
}

export function ResourcePage({ resource, stack, runs }: ResourcePageProps): ReactNode {
  useTitle(resource);
  const history = useRead("/api/resource", { address: resource, stack, limit: MOST_RUNS }, runs);
  return (
    <>
      <div className="resource-heading">
        <h1>
          <Identifier>{resource}</Identifier>
        </h1>
        <p className="facts">
          <span>The applies that have changed it in {stack ? <StackLink path={stack} /> : "any stack"}</span>
          {stack && <Link to={address("/objects", { stack })}>The stack's objects</Link>}
        </p>
      </div>
      <Loaded from={history}>
        {({ runs, unsure }) => (
          <>
            {unsure.length > 0 && (
              <Banner
                tone="pending"
                title={`The whole plan of ${count(unsure.length, "run")} was not kept, and may have changed it too`}
              />
            )}
            {runs.map((run) => (
              <Change key={run.id} run={run} withStack={run.stack !== stack} />
            ))}
            {runs.length === 0 && (
              <div className="panel">
                <Empty title="No run in the history has changed it" />
              </div>
            )}
            {runs.length === MOST_RUNS && <p className="quiet">These are the latest {MOST_RUNS}.</p>}
          </>
        )}
      </Loaded>
    </>
  );
}

function Change({ run, withStack }: { run: RunRecord; withStack: boolean }): ReactNode {
  const { id, stack, endedAt, approvedBy, plan } = run;
  return (
    <article className="panel" aria-label={`Run ${id}`}>
      <div className="panel-top">
        <p className="facts">
          <Outcome run={run} />
          {withStack && <StackLink path={stack} />}
          <DateTime at={endedAt} />
          {approvedBy && <span>approved by {approvedBy}</span>}
          <Link data-row to={stackAddress(stack, { run: id })}>
            Open the run
          </Link>
        </p>
        <Commits of={run} />
      </div>
      {plan && <Plan plan={plan} />}
    </article>
  );
}
