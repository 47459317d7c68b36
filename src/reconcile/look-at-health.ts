/** Looks at the health of a fleet's stacks, and notes in their records what has changed. */
import { UserError, unlessBug } from "../base/errors.ts";
import { Secrets } from "../base/secrets.ts";
import type { Checkout } from "../checkout/in-place.ts";
import type { Stack } from "../fleet/stack.ts";
import { judgeSubjects, type Subject } from "../health/look.ts";
import { clientChooser, type Targets, targetsOf } from "../health/targets.ts";
import { wordingFor } from "../health/wording.ts";
import type { KubeClient } from "../kube/client.ts";
import { ClientPool } from "../kube/client-pool.ts";
import { changeOf, currentHealth, healthSeen, isJudgeable, type Judgement, unprovenIn } from "../ledger/health.ts";
import type { ClusterId, Managed } from "../ledger/inventory.ts";
import type { Ledger, Records } from "../ledger/ledger.ts";
import type { Applied, StackRecord } from "../ledger/records.ts";
import type { ClusterServer } from "../outside/adapters/kubernetes.ts";
import { identify } from "../provider/locator.ts";
import { clientAt } from "../provider/route.ts";
import { OutsideView } from "./look-outside.ts";

/** Beyond this many stacks, one reading of all inventories is cheaper than one of each. */
const MOST_SINGLE_READS = 10;

/** Keeps its connections, and the output of `envFrom` commands, until it is closed. */
export class HealthView {
  readonly #checkout: Checkout;
  readonly #signal: AbortSignal | undefined;
  readonly #outside: OutsideView;
  readonly #secrets: Secrets;
  readonly #pool = new ClientPool();
  readonly #identities = new Map<KubeClient, Promise<ClusterId | undefined>>();

  constructor(checkout: Checkout, signal: AbortSignal | undefined) {
    this.#checkout = checkout;
    this.#signal = signal;
    this.#outside = new OutsideView(checkout, signal);
    this.#secrets = Secrets.fromEnv(checkout.env);
  }

  /** By path. Read `records` first: an inventory that is newer than they are is caught when the result is written. */
  async targetsOf(stacks: Stack[], records: Records, { inventory }: Ledger): Promise<Map<string, Targets>> {
    const all = stacks.length > MOST_SINGLE_READS ? await inventory.all() : undefined;
    const found = stacks.map(async (stack): Promise<[string, Targets]> => {
      const { path } = stack;
      if (records.get(path)?.applied?.inventory !== true)
        return [path, { targets: [], gaps: ["its objects are not known until the next sync"] }];
      const { items = [] } = (all ? all.get(path) : await inventory.of(path)) ?? {};
      const clients = await this.#clientsOf(stack, records);
      const choose = clientChooser(this.#signal);
      const reach = async (item: Managed): Promise<KubeClient> => {
        const first = await this.#reach(item, clients);
        const alike = [...new Set(clients)].filter(
          (way): way is KubeClient => !(way instanceof UserError) && way.server === first.server,
        );
        return (item.object && (await choose(alike, item.object))) ?? first;
      };
      return [path, await targetsOf(items, reach, this.#signal)];
    });
    return new Map(await Promise.all(found));
  }

  /** Gives the records that it has changed. */
  async look(targets: ReadonlyMap<string, Targets>, records: Records, ledger: Ledger): Promise<StackRecord[]> {
    const subjects = [...targets].map(([path, own]): Subject & { record: StackRecord } => {
      const record = records.get(path) as StackRecord;
      const { at, health } = record.applied as Applied;
      const wording = wordingFor(health?.secrets ?? "messages", this.#secrets);
      const known = { jobs: currentHealth(record)?.jobs, unproven: unprovenIn(record) };
      return { ...own, ...known, record, wording, appliedAt: Date.parse(health?.at ?? at) };
    });
    const judgements = await judgeSubjects(subjects, this.#signal);
    const at = Date.now();
    const changed: StackRecord[] = [];
    for (const [index, { record, targets }] of subjects.entries()) {
      const clock = { at, skew: Date.now() - (targets[0]?.client.now() ?? Date.now()) };
      const seen = (now: StackRecord): StackRecord =>
        now.applied?.run === record.applied?.run
          ? healthSeen(now, changeOf(record) ?? "", judgements[index] as Judgement, clock)
          : now;
      if (seen(record) !== record) changed.push(await ledger.updateStack(record.path, seen));
    }
    return changed;
  }

  async close(): Promise<void> {
    this.#pool.close();
    await this.#outside.close();
  }

  /** The ways to a stack's clusters: as its probes go, and failing that as its witness or its environment says. */
  async #clientsOf(stack: Stack, records: Records): Promise<(KubeClient | UserError)[]> {
    const probes = this.#outside.probesFor([stack], records).filter(({ source }) => source.kind === "cluster");
    const probed = probes.map((probe) =>
      this.#outside.prober.serverOf(probe).then(
        (server) => (server as ClusterServer).client,
        (error: unknown) => (error instanceof UserError ? error : new UserError(String(error))),
      ),
    );
    if (probes.length > 0) return Promise.all(probed);
    const { root, env } = this.#checkout;
    const byEnvironment = { server: "", provider: { helm: false, directory: stack.directory, given: {} } };
    const routes = [...(records.get(stack.path)?.drift?.witness?.clusters ?? []), byEnvironment];
    const own = { ...env, ...stack.settings.env };
    const clients = [...routes.map((route) => clientAt(route, own, root, this.#pool)), this.#pool.ambient(own)];
    return clients.filter((client) => client !== undefined);
  }

  /** A client counts only if it leads to the cluster that the object was applied to, or all would look deleted. */
  async #reach({ cluster }: Managed, ways: (KubeClient | UserError)[]): Promise<KubeClient> {
    if (!cluster) throw new UserError("only the engine can tell which cluster its objects are in");
    const clients = ways.filter((way): way is KubeClient => !(way instanceof UserError));
    const direct = clients.find(({ server }) => server === cluster.server);
    if (direct) return direct;
    for (const client of cluster.uid ? clients : []) {
      const identity = this.#identities.get(client) ?? identify(client, this.#signal).catch(unlessBug);
      this.#identities.set(client, identity);
      if ((await identity)?.uid === cluster.uid) return client;
    }
    const failure = ways.find((way) => way instanceof UserError);
    throw (
      failure ?? new UserError(`its cluster at ${cluster.server} cannot be reached from here: point KUBECONFIG at it`)
    );
  }
}

/** One look, with no engine. Gives the stacks whose records it has changed. */
export async function lookAtHealth(
  checkout: Checkout,
  stacks: Stack[],
  signal: AbortSignal | undefined,
  known?: Records,
): Promise<string[]> {
  const { ledger } = checkout;
  const records = known ?? (await ledger.stacks());
  const judgeable = stacks.filter(({ path }) => isJudgeable(records.get(path)));
  const view = new HealthView(checkout, signal);
  try {
    const changed = await view.look(await view.targetsOf(judgeable, records, ledger), records, ledger);
    return changed.map(({ path }) => path);
  } catch (error) {
    if (signal?.aborted) return [];
    throw error;
  } finally {
    await view.close();
  }
}
