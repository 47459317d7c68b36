import { type ReactNode, useState } from "react";
import type { Running, ShownRun, StackDetail } from "../../../src/server/api-types.ts";
import type { Live } from "../data/live-state.ts";
import { Link, stackAddress, useRoute } from "../data/route.tsx";
import { Banner, Empty } from "../parts/notice.tsx";
import { Commit } from "../parts/revision.tsx";
import { RunHistory } from "../parts/runs.tsx";
import { Tabs } from "../parts/tabs.tsx";
import { Inputs } from "./inputs.tsx";
import { LiveLog, PastRun, RunView } from "./run-view.tsx";

const TABS = { plan: "Plan", log: "Log", history: "History", inputs: "Inputs" };

interface StackTabsProps extends Pick<Live, "runs" | "log"> {
  stack: StackDetail;
  running: Running | undefined;
}

export function StackTabs({ stack, running, runs, log }: StackTabsProps): ReactNode {
  const { searchParams } = useRoute();
  const chosen = searchParams.get("run") ?? undefined;
  const usual = useUsualTab(stack);
  const tab = Object.keys(TABS).find((name) => name === searchParams.get("tab")) ?? (chosen ? "plan" : usual);
  const tabs = Object.entries(TABS).map(([key, name]) => ({
    name,
    to: stackAddress(stack.path, { tab: key, run: key === "plan" || key === "log" ? chosen : undefined }),
    current: key === tab,
  }));

  function content(): ReactNode {
    if (tab === "history") return <RunHistory stack={stack.path} version={runs} />;
    if (tab === "inputs") return <Inputs stack={stack} />;
    if (chosen) return <PastRun stack={stack} id={chosen} withLog={tab === "log"} />;
    return <PresentRun {...{ stack, running, log }} withLog={tab === "log"} />;
  }

  return (
    <div className="stack-tabs">
      <Tabs label="Stack" tabs={tabs} />
      <div className="panel">{content()}</div>
    </div>
  );
}

/**
 * The tab for an address that names none. It turns to the log when a run starts, and from then on stays, as it does once
 * there is a plan to decide on: the reader may be in the middle of either.
 */
function useUsualTab({ state, hold, run, preview }: StackDetail): "plan" | "log" {
  const [kept, keep] = useState<"plan" | "log">();
  if (kept) return kept;
  const hasLog = state === "running" || (state === "failed" && run?.current);
  const tab = hasLog ? "log" : hold || preview?.current ? "plan" : undefined;
  if (tab) keep(tab);
  return tab ?? "plan";
}

/** What is in flight, or else the run that speaks of the stack as it is now. */
function PresentRun({ stack, running, log, withLog }: Omit<StackTabsProps, "runs"> & { withLog: boolean }): ReactNode {
  const [run, preview] = [stack.run, stack.preview].map((one) => (one?.current ? one : undefined));
  // A hold shows the plan that its approval covers, and a failure its own log.
  const isFirst = stack.hold || (withLog && (stack.state === "failed" || stack.state === "locked"));
  const shown = (isFirst ? run : undefined) ?? preview ?? run;
  // The stack is read again a moment after its row has changed.
  const inFlight = [running, stack.running].find((one) => one && one.intent !== "drift");

  if (withLog) {
    const id = inFlight?.run ?? (stack.state === "running" ? log?.run : shown?.id);
    const lines = log?.run === id ? log?.lines : undefined;
    // The lines that came live stay once the run has ended, and with them the reader's place.
    if (inFlight || lines) return <LiveLog of={inFlight ?? shown} lines={lines ?? []} />;
    return shown ? <PastRun stack={stack} id={shown.id} withLog /> : <NoRun stack={stack} tab="log" />;
  }
  if ((stack.planning || inFlight?.intent === "preview") && !stack.hold) {
    return (
      <Empty title="Planning…">
        <Link to={stackAddress(stack.path, { tab: "log" })}>Follow the log</Link>
      </Empty>
    );
  }
  if (!shown) return <NoRun stack={stack} tab="plan" />;
  return (
    <>
      {preview && preview !== shown && <LaterPlan stack={stack} preview={preview} />}
      <RunView run={shown} />
    </>
  );
}

function LaterPlan({ stack, preview }: { stack: StackDetail; preview: ShownRun }): ReactNode {
  const isSame = preview.preview?.plan !== undefined && preview.preview.plan === stack.hold?.approval;
  return (
    <Banner tone="pending" title={`A later plan ${isSame ? "is the same as" : "differs from"} the one that is held`}>
      <Link to={stackAddress(stack.path, { tab: "plan", run: preview.id })}>Show the later plan</Link>
    </Banner>
  );
}

function NoRun({ stack, tab }: { stack: StackDetail; tab: "plan" | "log" }): ReactNode {
  const { path, state, definition } = stack;
  const earlier = stack.preview ?? stack.run;
  const title = (): string => {
    if (state === "running") return "A run is in flight";
    if (!earlier) return "This stack has not run yet";
    if (!definition) return "Nothing has run since this stack left git";
    return `There is no ${tab === "plan" ? "plan" : "run"} of this stack as it is now`;
  };
  return (
    <Empty title={title()}>
      {definition?.error !== undefined && <p>Nothing can be planned until its files can be read.</p>}
      {state === "running" && tab === "plan" && <Link to={stackAddress(path, { tab: "log" })}>Follow the log</Link>}
      {state === "manual" && <p>Plan it to see what would be applied.</p>}
      {earlier && (
        <p>
          <Link to={stackAddress(path, { tab, run: earlier.id })}>An earlier run</Link> was of{" "}
          <Commit revision={earlier.revision} />
        </p>
      )}
    </Empty>
  );
}
