import type { ReactNode } from "react";
import type { FleetView } from "../../../src/server/api-types.ts";
import { address } from "../data/api.ts";
import type { Live } from "../data/live-state.ts";
import { Link, useTitle } from "../data/route.tsx";
import { useRead } from "../data/use-read.ts";
import { Empty, Loaded } from "../parts/notice.tsx";
import { StackName } from "../parts/stack-link.tsx";
import { About } from "./about.tsx";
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
  if (row === undefined) {
    return (
      <Empty title={fleet.daemon.revision ? `There is no stack ${path}` : "No revision has been read yet"}>
        <Link to={address("/", { q: path.split("/").at(-1) })}>Search the fleet</Link>
      </Empty>
    );
  }
  return (
    <>
      <div className="heading">
        <h1>
          <StackName path={path} />
        </h1>
        {row.state !== "removed" && <Actions row={row} manual={detail.data?.definition?.apply === "manual"} />}
      </div>
      <Loaded from={detail}>
        {(stack) => (
          <div className="stack">
            <Why stack={stack} daemon={fleet.daemon} />
            <About stack={stack} />
            <StackTabs stack={stack} running={row.running} runs={runs} log={log?.stack === path ? log : undefined} />
          </div>
        )}
      </Loaded>
    </>
  );
}
