import type { ReactNode } from "react";
import type { AuditEntry } from "../../../src/server/api-types.ts";
import { useRoute, useTitle } from "../data/route.tsx";
import { useRead } from "../data/use-read.ts";
import { Empty, Loaded } from "../parts/notice.tsx";
import { Runs } from "../parts/runs.tsx";
import { State } from "../parts/state.tsx";
import { Tabs } from "../parts/tabs.tsx";
import { Time } from "../parts/time.tsx";

const limit = 200;

export function ActivityPage({ runs }: { runs: number }): ReactNode {
  useTitle("Activity");
  const audit = useRoute().searchParams.get("tab") === "audit";
  const tabs = [
    { name: "Runs", to: "/activity", current: !audit },
    { name: "Audit trail", to: "/activity?tab=audit", current: audit },
  ];
  return (
    <>
      <h1>Activity</h1>
      <div className="stack-tabs">
        <Tabs label="Activity" tabs={tabs} />
        <div className="panel">{audit ? <Audit version={runs} /> : <LatestRuns version={runs} />}</div>
      </div>
    </>
  );
}

function LatestRuns({ version }: { version: number }): ReactNode {
  return (
    <Loaded from={useRead("/api/runs", { limit }, version)}>{({ runs }) => <Runs runs={runs} withStack />}</Loaded>
  );
}

function Audit({ version }: { version: number }): ReactNode {
  return (
    <Loaded from={useRead("/api/audit", { limit }, version)}>
      {({ entries }) =>
        entries.length > 0 ? <Entries entries={entries} /> : <Empty title="Nobody has done anything yet" />
      }
    </Loaded>
  );
}

function Entries({ entries }: { entries: AuditEntry[] }): ReactNode {
  return (
    <table className="audit" aria-label="Audit trail">
      <thead>
        <tr>
          <th>Action</th>
          <th>By</th>
          <th className="wide-only">On</th>
          <th className="wide-only">From</th>
          <th className="end">When</th>
        </tr>
      </thead>
      <tbody>
        {entries.map(({ at, user, action, target, outcome, detail, address }, index) => (
          <tr key={index}>
            <td>
              {outcome === "done" ? (
                <State state="converged" label={action} />
              ) : (
                <State state="failed" label={`${action} refused`} />
              )}
              <div className="narrow-only verbatim">
                {target}
                {outcome !== "done" && <div className="quiet">{detail}</div>}
              </div>
            </td>
            <td>{user}</td>
            <td className="wide-only" title={detail}>
              <span>{target}</span> <span className="quiet">{detail}</span>
            </td>
            <td className="wide-only quiet">{address}</td>
            <td className="end quiet">
              <Time at={at} />
            </td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}
