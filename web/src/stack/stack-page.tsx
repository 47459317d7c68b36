import type { ReactNode } from "react";
import type { FleetView } from "../../../src/server/api-types.ts";
import type { Live } from "../data/live-state.ts";
import { useTitle } from "../data/route.tsx";
import { useRead } from "../data/use-read.ts";
import { Empty, Loaded } from "../parts/notice.tsx";
import { StackName } from "../parts/stack-link.tsx";
import { About } from "./about.tsx";
import { GonePage } from "./gone-page.tsx";
import { Actions } from "./stack-actions.tsx";
import { StackTabs } from "./stack-tabs.tsx";
import { Why } from "./why.tsx";

interface StackPageProps extends Pick<Live, "runs" | "log"> {
  path: string;
  fleet: FleetView;
}

export function StackPage({ path, fleet, runs, log }: StackPageProps): ReactNode {
  useTitle(path);
  const row = fleet.stacks.find((one) => one.path === path);
  const detail = useRead("/api/stack", { path }, `${runs} ${fleet.daemon.revision?.id} ${JSON.stringify(row)}`);
  if (row === undefined)
    return fleet.daemon.revision ? (
      <GonePage path={path} runs={runs} />
    ) : (
      <Empty title="No revision has been read yet" />
    );
  const isInGit = row.state !== "removed" && (!detail.data || detail.data.definition !== undefined);
  return (
    <>
      <div className="heading">
        <h1>
          <StackName path={path} />
        </h1>
        {isInGit && <Actions row={row} stack={detail.data} />}
      </div>
      <Loaded from={detail}>
        {(stack) => (
          <div className="stack">
            <Why stack={stack} daemon={fleet.daemon} />
            <About stack={stack} />
            <StackTabs
              key={path}
              stack={stack}
              running={row.running}
              runs={runs}
              log={log?.stack === path ? log : undefined}
            />
          </div>
        )}
      </Loaded>
    </>
  );
}
