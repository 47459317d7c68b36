import type { ReactNode } from "react";
import type { RunRecord } from "../../../src/ledger/records.ts";
import type { Running, StackDetail } from "../../../src/server/api-types.ts";
import { Link, stackAddress } from "../data/route.tsx";
import { useRead } from "../data/use-read.ts";
import { Banner, Empty, Loaded } from "../parts/notice.tsx";
import { Counts, Plan } from "../parts/plan.tsx";
import { Progress } from "../parts/progress.tsx";
import { Commit, CommitId } from "../parts/revision.tsx";
import { Outcome, State } from "../parts/state.tsx";
import { Time } from "../parts/time.tsx";
import { Log } from "./log.tsx";

/** A log as it has come live, of a run that is in flight or has just ended. */
export function LiveLog({ of: run, lines }: { of: Running | RunRecord | undefined; lines: string[] }): ReactNode {
  return (
    <>
      {run && "outcome" in run ? (
        <RunFacts run={run} />
      ) : (
        <p className="facts panel-top">
          <State state="running" />
          <Progress of={{ running: run }} />
          {run && (
            <span>
              started <Time at={run.startedAt} />
            </span>
          )}
        </p>
      )}
      <Log lines={lines} />
    </>
  );
}

/** Any of a stack's runs. It says so if that is not a current one. */
export function PastRun({ stack, id, withLog }: { stack: StackDetail; id: string; withLog: boolean }): ReactNode {
  const reading = useRead("/api/run", { id, stack: stack.path });
  const present = stackAddress(stack.path, { tab: withLog ? "log" : "plan" });
  if (reading.error?.status === 404) {
    return (
      <Empty title="This run was not found">
        <p>It is not a run of this stack, or the history no longer keeps it.</p>
        <Link to={present}>Show the stack as it is now</Link>
      </Empty>
    );
  }
  const current = [stack.run, stack.preview].flatMap((one) => (one?.current ? one.id : []));
  function notice(run: RunRecord): ReactNode {
    if (current.includes(run.id) && (!stack.hold || run.id === stack.run?.id)) return null;
    const isEarlier = current.length === 0 || current.some((other) => other > run.id);
    return (
      <Banner
        tone="pending"
        title={isEarlier ? "This is an earlier run" : "This is not the run that the stack's state comes from"}
      >
        <p>
          It was of <Commit revision={run.revision} />
        </p>
        <Link to={present}>Show the stack as it is now</Link>
      </Banner>
    );
  }
  return (
    <Loaded from={reading}>
      {({ run, log }) => (
        <>
          {notice(run)}
          <RunView run={run} log={withLog ? log : undefined} />
        </>
      )}
    </Loaded>
  );
}

/** Shows the log if one is given, and else the plan. */
export function RunView({ run, log }: { run: RunRecord; log?: string | undefined }): ReactNode {
  function content(): ReactNode {
    if (log === "") return <Empty title="The run printed nothing" />;
    if (log !== undefined) return <Log lines={log.trimEnd().split("\n")} />;
    if (run.plan) return <Plan plan={run.plan} />;
    return (
      <Empty title={run.outcome === "unchanged" ? "The plan had no changes" : "This run has no plan"}>
        {run.outcome !== "unchanged" && <p className="verbatim">{run.reasons[0]}</p>}
        <Link to={stackAddress(run.stack, { tab: "log", run: run.id })}>Read its log</Link>
      </Empty>
    );
  }
  const objections = run.intent === "preview" && log === undefined ? run.hold?.objections : undefined;
  return (
    <>
      <RunFacts run={run} />
      {objections && (
        <Banner tone="held" title="A guard would hold this plan">
          {objections.map(({ guard, reason }) => (
            <p key={guard + reason}>{reason}</p>
          ))}
        </Banner>
      )}
      {content()}
    </>
  );
}

/** The revision's own subject may be about another stack, so the newest commit that changed this one leads. */
function RunFacts({ run }: { run: RunRecord }): ReactNode {
  const cause = run.commits?.[0] ?? run.revision;
  return (
    <p className="facts panel-top">
      <Outcome run={run} />
      {run.plan && <Counts counts={run.plan.counts} />}
      <Commit revision={cause} />
      {cause.id !== run.revision.id && (
        <span>
          ran at <CommitId id={run.revision.id} />
        </span>
      )}
      <Time at={run.endedAt} />
      {run.intent === "preview" && <span className="tag">nothing was applied</span>}
      {run.approvedBy && <span>approved by {run.approvedBy}</span>}
    </p>
  );
}
