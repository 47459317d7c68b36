/** What the API's `GET` routes ask of the daemon. */
import { pause } from "../../base/pause.ts";
import { hasWords, wordsOf } from "../../base/search.ts";
import { turnsByKey } from "../../base/turns.ts";
import { isGlob } from "../../fleet/globs.ts";
import { findUses } from "../../fleet/uses.ts";
import type { RunSummary } from "../../ledger/records.ts";
import { statusOf } from "../../reconcile/fleet-status.ts";
import { findObjects } from "../../reconcile/objects.ts";
import { resourceHistory } from "../../reconcile/resource-history.ts";
import { rolloutIn } from "../../reconcile/rollout/rollout.ts";
import type { fixProposer } from "../pull-requests/drift-fix.ts";
import type { Reader } from "../service.ts";
import type { DaemonContext } from "./context.ts";
import { runsOf } from "./current-runs.ts";
import { driftOf } from "./drift-view.ts";
import type { FleetCache } from "./fleet-cache.ts";
import { ObjectSearch } from "./object-search.ts";
import { sharedInputsOf } from "./outside-views.ts";
import type { Revisions } from "./revisions.ts";
import { rolloutOf } from "./rollout-view.ts";
import { selectionIn } from "./sync-requests.ts";
import { detailOf } from "./views.ts";

const FIRST_REVISION_MS = 10_000;

interface Parts {
  revisions: Revisions;
  cache: FleetCache;
  propose: ReturnType<typeof fixProposer>;
}

export function createReader({ live, metrics }: DaemonContext, { revisions, cache, propose }: Parts): Reader {
  const inTurn = turnsByKey();
  const search = new ObjectSearch();
  /** A stack that was destroyed or forgotten still has its history. */
  const matching = async (name: string | undefined): Promise<string | string[] | undefined> => {
    if (name === undefined || !isGlob(name)) return name;
    const { fleet, ledger } = revisions.required();
    return selectionIn(fleet, [name], await ledger.stacksWithRuns()).stacks;
  };
  return {
    async status() {
      // To a script that has just started the daemon, an empty list would read as a fleet with nothing left to do.
      const deadline = Date.now() + FIRST_REVISION_MS;
      while (!revisions.checkout && live.daemon.problems.length === 0 && Date.now() < deadline) await pause(50);
      const status = revisions.checkout ? await statusOf(revisions.checkout) : { revision: "", stacks: [] };
      const { problems } = live.daemon;
      return problems.length > 0 ? { ...status, problems } : status;
    },
    async stack(path) {
      const { snapshot } = cache;
      const row = live.row(path);
      if (!snapshot || !row) return undefined;
      return detailOf(snapshot, row, await runsOf(snapshot, path));
    },
    async runs({ stack, limit, before, query }) {
      const words = wordsOf(query);
      const wanted = words.length > 0 ? (run: RunSummary) => hasWords(run, words) : undefined;
      const list = async (): Promise<RunSummary[]> =>
        (await revisions.checkout?.ledger.runs({ stack: await matching(stack), limit: limit + 1, before, wanted })) ??
        [];
      // A search may read every stack's archive.
      const runs = await (wanted ? inTurn("history", list) : list());
      return { runs: runs.slice(0, limit), next: runs.length > limit ? runs[limit - 1]?.id : undefined };
    },
    resource: ({ address, stack, limit }) =>
      inTurn("history", async () =>
        resourceHistory(revisions.required().ledger, address, { stack: await matching(stack), limit }),
      ),
    async run({ id, stack }) {
      const { ledger } = revisions.checkout ?? {};
      const found = await ledger?.run(id);
      if (!found || stack === undefined || found.run.stack === stack) return found;
      // A stack that was moved has the runs that were made under its former name.
      return (await ledger?.runs({ stack }))?.some((run) => run.id === found.run.id) ? found : undefined;
    },
    drift: async () => (cache.snapshot ? driftOf(cache.snapshot) : { groups: [], checked: 0, unchecked: [] }),
    driftFix: async (rules) => (cache.snapshot ? propose(cache.snapshot, rules) : { rules: [], files: [], omitted: 0 }),
    // Each may read the whole inventory, or list a whole cluster, so they go one at a time.
    objects: (filter) =>
      inTurn(filter.unmanaged ? "cluster" : "ledger", () =>
        (filter.stack ?? filter.limit ?? filter.offset) === undefined
          ? findObjects(revisions.required(), filter)
          : search.page(revisions.required(), cache.snapshot?.records ?? new Map(), filter),
      ),
    async outsideInputs(filter) {
      const { checkout, records = new Map() } = cache.snapshot ?? {};
      return sharedInputsOf(checkout?.fleet.stacks ?? [], records, filter);
    },
    async rollout() {
      const { checkout, records, status } = cache.snapshot ?? (await cache.refresh());
      return rolloutOf(checkout.fleet, status.stacks, await rolloutIn(checkout, records), Date.now());
    },
    async uses(query) {
      const { tree, fleet, env } = revisions.required();
      return findUses(tree, query, { settings: fleet.settings, env });
    },
    async metrics() {
      metrics.updateDaemon(live.daemon);
      return { contentType: metrics.contentType, text: await metrics.render() };
    },
  };
}
