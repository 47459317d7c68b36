import type { ReactNode } from "react";
import type { StackRow } from "../../../src/server/api-types.ts";
import { useRoute } from "../data/route.tsx";
import { Tabs } from "../parts/tabs.tsx";
import { PAGES } from "./keys.tsx";

/** The tab under which a page lies that has none of its own. */
const UNDER: Record<string, string> = { "/stack": "/", "/resource": "/objects" };

/** The stacks that a tab counts. */
const BADGES: Record<string, { tone: string; counts(row: StackRow): boolean }> = {
  "/health": { tone: "unhealthy", counts: ({ health }) => health === "unhealthy" },
  "/rollout": { tone: "held", counts: ({ gated, state }) => gated === true && state === "held" },
  "/drift": { tone: "drifted", counts: ({ findings }) => findings > 0 },
};

export function Navigation({ stacks }: { stacks: StackRow[] }): ReactNode {
  const { pathname } = useRoute();
  const tabs = PAGES.map(({ name, to }) => {
    const { tone, counts } = BADGES[to] ?? {};
    return {
      name,
      to,
      current: to === (UNDER[pathname] ?? pathname),
      tone,
      badge: counts && stacks.filter(counts).length,
    };
  });
  return <Tabs label="Pages" tabs={tabs} />;
}
