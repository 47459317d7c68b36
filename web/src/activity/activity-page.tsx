import type { ReactNode } from "react";
import { address } from "../data/api.ts";
import type { Live } from "../data/live-state.ts";
import { useRoute, useTitle } from "../data/route.tsx";
import { RunHistory } from "../parts/runs.tsx";
import { Search } from "../parts/search.tsx";
import { Tabs } from "../parts/tabs.tsx";
import { ApprovalPage } from "./approval-page.tsx";
import { AuditTrail } from "./audit-trail.tsx";

export function ActivityPage(live: Pick<Live, "runs" | "audits">): ReactNode {
  const approval = useRoute().searchParams.get("approval");
  return approval ? <ApprovalPage approval={approval} runs={live.runs} /> : <Lists {...live} />;
}

function Lists({ runs, audits }: Pick<Live, "runs" | "audits">): ReactNode {
  useTitle("Activity");
  const { searchParams } = useRoute();
  const audit = searchParams.get("tab") === "audit";
  const q = searchParams.get("q") ?? undefined;
  const tabs = [
    { name: "Runs", to: address("/activity", { q }), current: !audit },
    { name: "Audit trail", to: address("/activity", { tab: "audit", q }), current: audit },
  ];
  return (
    <>
      <h1>Activity</h1>
      <section className="stack-tabs" aria-label="Activity">
        <div className="activity-bar">
          <Tabs label="Activity" tabs={tabs} />
          <Search label={audit ? "Search the audit trail" : "Search runs"} />
        </div>
        <div className="panel">{audit ? <AuditTrail version={audits} /> : <RunHistory version={runs} />}</div>
      </section>
    </>
  );
}
