import { Component, type ReactNode, useEffect, useState } from "react";
import { ActivityPage } from "../activity/activity-page.tsx";
import { type Refusal, session } from "../data/api.ts";
import { Daemon } from "../data/daemon.ts";
import type { Live } from "../data/live-state.ts";
import { Link, useRoute } from "../data/route.tsx";
import { useStore } from "../data/store.ts";
import { useLive } from "../data/use-live.ts";
import { DeploymentsPage } from "../deployments/deployments-page.tsx";
import { DriftPage } from "../drift/drift-page.tsx";
import { FleetPage } from "../fleet/fleet-page.tsx";
import { GraphPage } from "../graph/graph-page.tsx";
import { HealthPage } from "../health/health-page.tsx";
import { ObjectsPage } from "../objects/objects-page.tsx";
import { ResourcePage } from "../objects/resource-page.tsx";
import { Banner, Empty, Loaded, Loading } from "../parts/notice.tsx";
import { KnownStacks } from "../parts/reason.tsx";
import { Toasts } from "../parts/toast.tsx";
import { RolloutPage } from "../rollout/rollout-page.tsx";
import { StackPage } from "../stack/stack-page.tsx";
import { Frame } from "./frame.tsx";
import { Keys } from "./keys.tsx";
import { SignIn, startSession } from "./sign-in.tsx";

export function App(): ReactNode {
  const current = useStore(session);
  const [error, setError] = useState<Refusal>();
  useEffect(() => {
    const start = (): void => void startSession().catch(setError);
    start();
    // Pasting the sign-in link into an open tab changes only the fragment, and loads nothing.
    addEventListener("hashchange", start);
    return () => removeEventListener("hashchange", start);
  }, []);

  if (current?.signedIn) return <Dashboard />;
  if (current) return <SignIn oidc={current.oidc} />;
  return (
    <main className="sign-in">
      <Loaded from={{ error, retry: () => location.reload() }}>{() => null}</Loaded>
    </main>
  );
}

function Dashboard(): ReactNode {
  const { pathname, searchParams } = useRoute();
  const stack = (pathname === "/stack" && searchParams.get("path")) || undefined;
  const live = useLive(stack);
  return (
    <Daemon value={live.fleet?.daemon}>
      <KnownStacks stacks={live.fleet?.stacks}>
        <Frame live={live}>
          <Boundary key={pathname + stack}>
            <Page pathname={pathname} stack={stack} live={live} />
          </Boundary>
        </Frame>
        <Keys />
        <Toasts />
      </KnownStacks>
    </Daemon>
  );
}

function Page({ pathname, stack, live }: { pathname: string; stack: string | undefined; live: Live }): ReactNode {
  const { fleet, runs, log, lost } = live;
  const { searchParams } = useRoute();
  const resource = pathname === "/resource" && searchParams.get("address");
  if (fleet === undefined) return !lost && <Loading />;
  if (stack !== undefined) return <StackPage path={stack} fleet={fleet} runs={runs} log={log} />;
  if (pathname === "/") return <FleetPage fleet={fleet} runs={runs} />;
  if (pathname === "/health") return <HealthPage stacks={fleet.stacks} />;
  if (pathname === "/rollout") return <RolloutPage fleet={fleet} />;
  if (pathname === "/deployments") return <DeploymentsPage fleet={fleet} />;
  if (pathname === "/objects") return <ObjectsPage stacks={fleet.stacks} runs={runs} />;
  if (resource) return <ResourcePage resource={resource} stack={searchParams.get("stack") || undefined} runs={runs} />;
  if (pathname === "/graph") return <GraphPage stacks={fleet.stacks} />;
  if (pathname === "/drift") return <DriftPage fleet={fleet} runs={runs} />;
  if (pathname === "/activity") return <ActivityPage runs={runs} audits={live.audits} />;
  return (
    <Empty title="There is no such page">
      <Link to="/">Go to the fleet</Link>
    </Empty>
  );
}

/** Keeps a bug in one page from blanking the others. */
class Boundary extends Component<{ children: ReactNode }, { error?: unknown }> {
  override state: { error?: unknown } = {};

  static getDerivedStateFromError(error: unknown): { error: unknown } {
    return { error };
  }

  override render(): ReactNode {
    if (this.state.error === undefined) return this.props.children;
    return (
      <Banner tone="failed" title="This page could not be drawn">
        <p>If the daemon was just upgraded, reload. Otherwise this is a bug in Holdfast.</p>
        <p className="quiet verbatim">{String(this.state.error)}</p>
      </Banner>
    );
  }
}
