import type { ReactNode } from "react";
import type { RunRecord } from "../../../src/ledger/records.ts";
import { address } from "../data/api.ts";
import { Link, stackAddress, useRoute } from "../data/route.tsx";
import { useRead } from "../data/use-read.ts";
import { Banner, Empty, Loaded } from "../parts/notice.tsx";
import { Runs } from "../parts/runs.tsx";
import { StackName } from "../parts/stack-link.tsx";
import { Tabs } from "../parts/tabs.tsx";
import { Time } from "../parts/time.tsx";
import { RunView } from "./run-view.tsx";

const TABS = { plan: "Plan", log: "Log", history: "History" };

/** The page of a path that is no stack of the fleet. One that was destroyed or forgotten still has its runs. */
export function GonePage({ path, runs: version }: { path: string; runs: number }): ReactNode {
  const { searchParams } = useRoute();
  const reading = useRead("/api/runs", { stack: path }, version);
  // The API takes a glob too.
  const runs = reading.data?.runs.filter(({ stack }) => stack === path) ?? [];
  const chosen = searchParams.get("run") ?? undefined;
  const [latest] = runs;
  if (!reading.data && reading.error?.status !== 409) return <Loaded from={reading}>{() => null}</Loaded>;
  if (!latest) {
    return (
      <Empty title={`There is no stack ${path}`}>
        {chosen && <MovedRun id={chosen} />}
        <Link to={address("/", { q: path.split("/").at(-1) })}>Search the fleet</Link>
      </Empty>
    );
  }
  const tab = Object.keys(TABS).find((name) => name === searchParams.get("tab")) ?? (chosen ? "plan" : "history");
  const tabs = Object.entries(TABS).map(([key, name]) => ({
    name,
    to: stackAddress(path, { tab: key, run: key === "history" ? undefined : chosen }),
    current: key === tab,
  }));
  return (
    <>
      <div className="heading">
        <h1>
          <StackName path={path} />
        </h1>
      </div>
      <Banner tone="removed" title="This stack is gone">
        {latest.outcome === "destroyed" ? (
          <p>
            It was destroyed <Time at={latest.endedAt} />
            {latest.approvedBy && `, as ${latest.approvedBy} had approved`}.
          </p>
        ) : (
          <p>
            It is not in git, and Holdfast keeps only these runs of it. Whatever is left of its resources is no longer
            managed.
          </p>
        )}
      </Banner>
      <div className="stack-tabs">
        <Tabs label="Stack" tabs={tabs} />
        <div className="panel">
          {tab === "history" ? <Runs runs={runs} /> : <Run path={path} id={chosen ?? latest.id} tab={tab} />}
        </div>
      </div>
    </>
  );
}

function Run({ path, id, tab }: { path: string; id: string; tab: string }): ReactNode {
  const reading = useRead("/api/run", { id });
  const isAnothers = (run: RunRecord | undefined): boolean => run !== undefined && run.stack !== path;
  if (reading.error?.status === 404 || isAnothers(reading.data?.run)) return <Empty title="This run was not found" />;
  return (
    <Loaded from={reading}>{({ run, log }) => <RunView run={run} log={tab === "log" ? log : undefined} />}</Loaded>
  );
}

/** A stack that was moved has taken its runs along, and old links lead on to them. */
function MovedRun({ id }: { id: string }): ReactNode {
  const stack = useRead("/api/run", { id }).data?.run.stack;
  return stack && <Link to={stackAddress(stack, { run: id })}>This run is in the history of {stack}</Link>;
}
