import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { type Cluster, clusterEnv, request } from "../lab/cluster.ts";
import { startControlPlane } from "../lab/control-plane.ts";
import { eventually } from "../lab/eventually.ts";
import { freePort } from "../lab/ports.ts";
import { start } from "../lab/program.ts";
import { type Repository, repositoryAt } from "../lab/repository.ts";
import type { FleetStatus } from "../src/reconcile/status.ts";
import type { FleetView } from "../src/server/api-types.ts";
import { type Bench, holdfast } from "./bench.ts";
import { copyOriginal, markRolledOut, ORIGINAL, ORIGINAL_FILES } from "./converged-fleet.ts";
import { type Cost, median, peakOf, processorSeconds } from "./meter.ts";
import { paperFleet } from "./paper-fleet.ts";
import type { Row } from "./report.ts";

const GROWTH = 10;
const POLL_SECONDS = 10;
const IDLE_SECONDS = 30;
const PATIENCE = { timeout: 300_000, interval: 1000 };

const WORKS = {
  status: { work: "`status`" },
  check: { work: "`check`", megabytes: 250 },
  start: { work: "`serve`, processor time to start", megabytes: 500 },
  idle: { work: `\`serve\`, processor time to idle for ${IDLE_SECONDS} s`, megabytes: 500 },
  edit: { work: "`serve`, processor time to turn a hand edit into a finding", megabytes: 500 },
  revision: { work: "`serve`, processor time to put in force a commit to one stack", megabytes: 500 },
};
type Costs = Record<keyof typeof WORKS, Cost>;

interface Daemon {
  read<Answer>(route: string): Promise<Answer>;
  /** The processor time that it spends until `work` is done, and its peak so far. */
  during(work: () => Promise<unknown>): Promise<Cost>;
}

/** Holdfast against itself, on a converged fleet ten times the size. */
export async function* growthRows(bench: Bench): AsyncGenerator<Row> {
  const small = bench.scaled(200);
  const before = await costsAt(bench, small);
  const after = await costsAt(bench, small * GROWTH);
  for (const name of Object.keys(WORKS) as (keyof Costs)[]) {
    const { work, ...limit } = WORKS[name];
    yield {
      work: `${work}, ${small * GROWTH} stacks`,
      cost: after[name],
      baseline: `${small} stacks`,
      baselineCost: before[name],
      target: { kind: "linear", times: GROWTH, ...limit },
    };
  }
}

/** Each size has a control plane of its own, since a watch covers all objects of a kind. */
async function costsAt(shared: Bench, stacks: number): Promise<Costs> {
  shared.step(`converging ${stacks} stacks`);
  const site = { directory: join(shared.directory, `kube-${stacks}`), env: shared.env };
  const { cluster, stop } = await startControlPlane(site, { controllers: false });
  try {
    const bench = { ...shared, env: { ...shared.env, ...clusterEnv(cluster) } };
    const fleet = paperFleet(bench, `growth-${stacks}`, stacks - 1);
    fleet.commit(ORIGINAL_FILES);
    const clone = repositoryAt(join(dataOf(fleet), "clone"), bench.env);
    await serving(bench, fleet, (daemon) => applyOriginal(daemon, cluster));
    await copyOriginal(clone.dir, bench.env, cluster);

    bench.step(`status, check and serve on ${stacks} stacks`);
    await holdfast(bench, clone, "status");
    return {
      status: await median(bench.repeat, () => holdfast(bench, clone, "status")),
      check: await median(bench.repeat, () => holdfast(bench, fleet, "check")),
      ...(await serving(bench, fleet, (daemon) => serveCosts(bench, daemon, fleet, cluster, stacks))),
    };
  } finally {
    await stop();
  }
}

/** It is the one stack that is not `manual`. */
async function applyOriginal(daemon: Daemon, cluster: Cluster): Promise<void> {
  await eventually(() => markRolledOut(cluster, ORIGINAL), PATIENCE);
  await eventually(async () => isWell(await originalIn(daemon)), PATIENCE);
  // An apply that leaves no witness is followed by a plan that takes one.
  await sleep(POLL_SECONDS * 1000);
}

async function serveCosts(
  bench: Bench,
  daemon: Daemon,
  fleet: Repository,
  cluster: Cluster,
  stacks: number,
): Promise<Omit<Costs, "status" | "check">> {
  const allAreWell = async (): Promise<void> => {
    const rows = (await daemon.read<FleetStatus>("/api/stacks")).stacks;
    assert.deepEqual([rows.length, rows.find((row) => !isWell(row))], [stacks, undefined]);
  };
  // The records are well from the first, so the start is taken to last until the first round of looks is over.
  const start = await daemon.during(async () => {
    await eventually(allAreWell, PATIENCE);
    await sleep(POLL_SECONDS * 1000);
  });
  const idle = await daemon.during(() => sleep(IDLE_SECONDS * 1000));
  await allAreWell();

  const edit = await daemon.during(async () => {
    const body = { data: { release: "edited" } };
    await request(cluster, `/api/v1/namespaces/${ORIGINAL}/configmaps/app-0`, { method: "PATCH", body });
    await eventually(async () => (await originalIn(daemon))?.findings?.length === 1, PATIENCE);
  });
  const edited = fleet.git("ls-files", "stacks/*/app-0-dev/*/main.tf").replace("main.tf", "edit.tf");
  const revision = await median(bench.repeat, () =>
    daemon.during(async () => {
      const commit = fleet.commit({ [edited]: `locals { edit = "${randomUUID()}" }\n` });
      await eventually(
        async () => (await daemon.read<FleetView>("/api/fleet")).daemon.revision?.id === commit,
        PATIENCE,
      );
    }),
  );
  return { start, idle, edit, revision };
}

type Status = FleetStatus["stacks"][number] | undefined;

async function originalIn(daemon: Daemon): Promise<Status> {
  return (await daemon.read<FleetStatus>("/api/stacks")).stacks.find(({ path }) => path === ORIGINAL);
}

function isWell(row: Status): boolean {
  return row?.state === "converged" && row.health === "healthy";
}

function dataOf(fleet: Repository): string {
  return `${fleet.dir}-data`;
}

async function serving<Result>(
  bench: Bench,
  fleet: Repository,
  use: (daemon: Daemon) => Promise<Result>,
): Promise<Result> {
  const [listen, token] = [`127.0.0.1:${await freePort()}`, randomUUID()];
  const flags = ["--repo", fleet.dir, "--data", dataOf(fleet), "--listen", listen, "--poll", `${POLL_SECONDS}s`];
  const [program = "", ...args] = [...bench.holdfast, "serve", ...flags];
  const { child, output, done } = start(program, args, {
    cwd: bench.directory,
    env: { ...bench.env, HOLDFAST_TOKEN: token },
  });
  const pid = child.pid as number;
  const headers = { authorization: `Bearer ${token}` };
  try {
    return await use({
      read: async <Answer>(route: string) => (await fetch(`http://${listen}${route}`, { headers })).json() as Answer,
      async during(work) {
        const before = processorSeconds(pid);
        await work();
        return { seconds: processorSeconds(pid) - before, bytes: peakOf(pid) };
      },
    });
  } catch (cause) {
    throw new Error(`measuring serve failed; it said:\n${output.stderr.slice(-4000)}`, { cause });
  } finally {
    child.kill();
    await done;
  }
}
