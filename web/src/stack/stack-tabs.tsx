import type { ReactNode } from "react";
import type { RunRecord } from "../../../src/ledger/records.ts";
import type { Running, StackDetail } from "../../../src/server/api-types.ts";
import type { Live } from "../data/live-state.ts";
import { Link, stackAddress, useRoute } from "../data/route.tsx";
import { useRead } from "../data/use-read.ts";
import { Banner, Empty, Loaded } from "../parts/notice.tsx";
import { Counts, Plan } from "../parts/plan.tsx";
import { Progress } from "../parts/progress.tsx";
import { Commit } from "../parts/revision.tsx";
import { RunHistory } from "../parts/runs.tsx";
import { Outcome, State } from "../parts/state.tsx";
import { Tabs } from "../parts/tabs.tsx";
import { Time } from "../parts/time.tsx";
import { Inputs } from "./inputs.tsx";
import { Log } from "./log.tsx";

const TABS = { plan: "Plan", log: "Log", history: "History", inputs: "Inputs" };

interface StackTabsProps extends Pick<Live, "runs" | "log"> {
  stack: StackDetail;
  running: Running | undefined;
}

export function StackTabs({ stack, running, runs, log }: StackTabsProps): ReactNode {
  const { searchParams } = useRoute();
  const chosen = searchParams.get("run") ?? undefined;
  const usual = !chosen && (stack.state === "running" || stack.state === "failed") ? "log" : "plan";
  const tab = Object.keys(TABS).find((name) => name === searchParams.get("tab")) ?? usual;
  const tabs = Object.entries(TABS).map(([key, name]) => ({
    name,
    to: stackAddress(stack.path, { tab: key, run: key === "plan" || key === "log" ? chosen : undefined }),
    current: key === tab,
  }));
  const id = chosen ?? stack.run?.id;

  function content(): ReactNode {
    if (tab === "history") return <RunHistory stack={stack.path} version={runs} />;
    if (tab === "inputs") return <Inputs stack={stack} />;
    if (tab === "log" && running && !chosen) return <LiveLog running={running} log={log} />;
    if (id === undefined) return <Empty title="This stack has not run yet" />;
    // The plan that an approval covers comes in the same answer as the approval, so the two cannot disagree.
    if (tab === "plan" && id === stack.run?.id) return <RunView run={stack.run} />;
    return <PastRun id={id} withLog={tab === "log"} />;
  }

  return (
    <div className="stack-tabs">
      <Tabs label="Stack" tabs={tabs} />
      {id !== stack.run?.id && (
        <Banner tone="pending" title="This is not the run that the stack's state comes from">
          <Link to={stackAddress(stack.path, { tab })}>Show that run</Link>
        </Banner>
      )}
      <div className="panel">{content()}</div>
    </div>
  );
}

function LiveLog({ running, log }: { running: Running; log: Live["log"] }): ReactNode {
  return (
    <>
      <p className="facts panel-top">
        <State state="running" />
        <Progress of={{ running }} />
        <span>
          started <Time at={running.startedAt} />
        </span>
      </p>
      <Log lines={log?.run === running.run ? log.lines : []} />
    </>
  );
}

function PastRun({ id, withLog }: { id: string; withLog: boolean }): ReactNode {
  return (
    <Loaded from={useRead("/api/run", { id })}>
      {({ run, log }) => <RunView run={run} log={withLog ? log : undefined} />}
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
  return (
    <>
      <p className="facts panel-top">
        <Outcome run={run} />
        {run.plan && <Counts counts={run.plan.counts} />}
        <Commit revision={run.revision} />
        <Time at={run.endedAt} />
        {run.approvedBy && <span>approved by {run.approvedBy}</span>}
      </p>
      {content()}
    </>
  );
}
