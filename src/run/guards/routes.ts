/**
 * A route is the way in which a provider names its cluster, such as "the current context of ~/.kube/config". The ledger
 * keeps where each has led, so that a stack with no objects yet can tell that the context has been switched.
 */
import { posix } from "node:path";
import { digest } from "../../base/digest.ts";
import { namesServer } from "../../engine/planning-options.ts";
import type { Arrival } from "../../guard/cluster.ts";
import { isSameCluster, type Touch } from "../../guard/touches.ts";
import type { ClusterId, Managed } from "../../ledger/inventory.ts";
import type { Locator } from "../../provider/locator.ts";
import type { Run } from "../context.ts";
import { unitVariablesOf } from "../plan-site.ts";

const CLUSTERS_KEPT = 50;

/** Where a plan puts objects into a cluster in which its stack has none. */
export async function arrivalsOf(run: Run, touches: Touch[], own: Managed[], locator: Locator): Promise<Arrival[]> {
  const isNew = ({ cluster }: Managed): boolean =>
    cluster !== undefined && !own.some((item) => item.cluster && isSameCluster(item.cluster, cluster));
  const gained = touches.flatMap(({ verb, managed }) => (verb === "create" || verb === "import" ? managed : []));
  const taken = await routesTaken(run, gained.filter(isNew), locator);
  const known = taken.size > 0 ? (await run.ledger.fleet()).routes : undefined;
  return [...taken].map(([route, facing]) => ({ facing, usual: known?.[route] ?? [] }));
}

export async function recordRoutes(run: Run, items: Managed[], locator: Locator): Promise<void> {
  const { ledger } = run;
  for (const [route, cluster] of await routesTaken(run, items, locator)) {
    const isKnown = (clusters: ClusterId[] = []): boolean => clusters.some((other) => isSameCluster(other, cluster));
    if (isKnown((await ledger.fleet()).routes?.[route])) continue;
    await ledger.updateFleet((record) => {
      const { [route]: usual = [], ...others } = record.routes ?? {};
      const clusters = isKnown(usual) ? usual : [...usual, cluster].slice(-CLUSTERS_KEPT);
      return { ...record, routes: { ...others, [route]: clusters } };
    });
  }
}

async function routesTaken(run: Run, items: Managed[], locator: Locator): Promise<Map<string, ClusterId>> {
  const taken = new Map<string, ClusterId>();
  for (const managed of items.filter(({ cluster }) => cluster)) {
    const located = await locator.clusterOf(managed);
    if (located?.given) taken.set(routeOf(run, located.given), located.id);
  }
  return taken;
}

/** Only what git says counts: the environment of whoever runs Holdfast is what may have been switched. */
function routeOf(run: Run, given: Record<string, unknown>): string {
  const { directory, settings } = run.request.stack;
  const ofUnit = Object.entries(unitVariablesOf(run)).flatMap(([name, value]) =>
    namesServer(name) ? [[name, value.replaceAll(run.root, "")] as const] : [],
  );
  const files = [given.config_path ?? [], given.config_paths ?? []].flat().map(String);
  const variables = [...Object.entries({ ...settings.env, ...settings.envFrom }), ...ofUnit].filter(([name]) =>
    name.startsWith("KUBE"),
  );
  return digest([
    files.map((file) => (/^[/~]/.test(file) ? file : posix.join(directory, file))),
    [given.host, given.config_context, given.config_context_cluster].map((value) => value || null),
    variables.sort(),
  ]).slice(0, 12);
}
