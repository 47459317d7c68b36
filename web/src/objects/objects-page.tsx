import type { ReactNode } from "react";
import type { StackRow } from "../../../src/server/api-types.ts";
import { address } from "../data/api.ts";
import { useRoute, useTitle } from "../data/route.tsx";
import { Tabs } from "../parts/tabs.tsx";
import { ObjectList } from "./object-list.tsx";
import { OutsideList } from "./outside-list.tsx";

const TABS = [
  { name: "Managed", tab: undefined, about: "What each stack manages, as of its last apply." },
  {
    name: "Unmanaged",
    tab: "unmanaged",
    about: "What no stack manages in the daemon's own cluster, but for what Kubernetes and controllers make.",
  },
  { name: "Outside inputs", tab: "outside", about: "What stacks read from beyond git, and which stacks read each." },
] as const;

export function ObjectsPage({ stacks, runs }: { stacks: StackRow[]; runs: number }): ReactNode {
  useTitle("Objects");
  const { tab, q } = Object.fromEntries(useRoute().searchParams);
  const chosen = TABS.find((one) => one.tab === tab) ?? TABS[0];
  const tabs = TABS.map((one) => ({
    name: one.name,
    to: address("/objects", { tab: one.tab, q }),
    current: one === chosen,
  }));
  return (
    <>
      <div>
        <h1>Objects</h1>
        <p className="quiet">{chosen.about}</p>
      </div>
      <section aria-label={chosen.name} className="stack-tabs">
        <Tabs label="Objects" tabs={tabs} />
        {chosen.tab === "outside" ? (
          <OutsideList version={stacks} />
        ) : (
          // An event of a run can come before the daemon has read its record, which the rows wait for.
          <ObjectList key={chosen.name} unmanaged={chosen.tab === "unmanaged"} version={chosen.tab ? runs : stacks} />
        )}
      </section>
    </>
  );
}
