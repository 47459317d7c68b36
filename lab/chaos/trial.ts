/** Kills one `sync`, runs a plain one after it, and checks that nothing is left to repair. */
import { readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { pause } from "../../src/base/pause.ts";
import { signalProcess } from "../../src/base/process-table.ts";
import { type Cluster, ifNotFound, type KubeObject, request } from "../cluster.ts";
import { hasExited, type Outcome, type Running, run, start } from "../program.ts";
import type { Repository } from "../repository.ts";
import { chaosFleet, configMapsAt, groupAt, type Shape } from "./fleet.ts";
import { killTree } from "./kill.ts";

/** For each phase, what shows that it has begun, and about how long it lasts in milliseconds. */
export const PHASES = {
  start: { file: undefined, says: "", lasts: 500 },
  init: { file: /base-.*-init\.out$/, says: "", lasts: 300 },
  plan: { file: /base-.*-plan\.out$/, says: "", lasts: 1200 },
  judge: { file: /base-.*-show\.err$/, says: "", lasts: 500 },
  apply: { file: /base-.*-apply\.out$/, says: "", lasts: 900 },
  creating: { file: /base-.*-apply\.out$/, says: "Creating...", lasts: 500 },
  record: { file: /base-.*-apply\.out$/, says: "Apply complete", lasts: 250 },
  // These two are for a fleet with `rounds`. The first lasts from the end of one apply to the start of the next.
  between: { file: /base-.*-apply\.out$/, says: "Apply complete", lasts: 2500 },
  "next round": { file: /base-.*-apply\.out$/, says: "kubernetes_manifest.widget_", lasts: 300 },
  dependent: { file: /app-.*-plan\.out$/, says: "", lasts: 500 },
} as const;

export interface Kill {
  /** Holdfast's process group, which spares the engines; or every process that it started. */
  victim: "holdfast" | "tree";
  phase: keyof typeof PHASES;
  /** How far into the phase, from 0 to 1. */
  fraction: number;
}

export interface Bench {
  cli: string;
  env: NodeJS.ProcessEnv;
  cluster: Cluster;
  repository: Repository;
  shape: Shape;
}

export interface Verdict {
  /** Whether the sync was still running when the kill came. */
  hit: boolean;
  /** What the next sync had to do. */
  recovery: { waited: boolean; unlocked: boolean; adopted: boolean };
  /** Empty if all is well. */
  faults: string[];
}

export async function trial(bench: Bench, generation: number, kill: Kill): Promise<Verdict> {
  const { cli, env, repository, shape } = bench;
  const holdfast = (...args: string[]): Promise<Outcome> =>
    run(process.execPath, [cli, ...args], { cwd: repository.dir, env });
  repository.commit(chaosFleet(shape, generation));
  const doomed = start(process.execPath, [cli, "sync"], { cwd: repository.dir, env, detached: true });
  await reach(repository, kill, doomed);
  const pid = doomed.child.pid as number;
  if (!hasExited(doomed.child)) {
    if (kill.victim === "tree") killTree(pid);
    else signalProcess(-pid, "SIGKILL");
  }
  const hit = (await doomed.done).signal === "SIGKILL";
  // With neither ledger nor state on its disk, the next pipeline can be a new pod with a new disk.
  if (kill.victim === "tree" && shape.ledger === "kubernetes" && shape.backend !== "local") {
    rmSync(repository.path(".git/holdfast"), { recursive: true, force: true });
    repository.git("clean", "--force", "-dx");
  }

  const next = await holdfast("sync");
  const plan = await holdfast("plan", "--force");
  const faults = [
    ...(next.code === 0 ? [] : [`the next sync exited with ${next.code}:\n${next.stderr}${next.stdout}`]),
    ...(plan.code === 0 ? [] : [`a plan is not clean:\n${plan.stdout}`]),
    ...(await leftovers(bench, generation)),
  ];
  const said = (text: string): boolean => next.stderr.includes(text);
  return {
    hit,
    faults,
    recovery: { waited: said("outlived"), unlocked: said("releasing the state lock"), adopted: said("adopting") },
  };
}

async function reach(repository: Repository, { phase, fraction }: Kill, sync: Running): Promise<void> {
  const { file, says, lasts } = PHASES[phase];
  const begun = (): boolean =>
    !file || runFiles(repository).some((path) => file.test(path) && readFileSync(path, "utf8").includes(says));
  const look = (): boolean => {
    try {
      return begun();
    } catch {
      return false; // The files come and go as it looks.
    }
  };
  while (!hasExited(sync.child) && !look()) await pause(15);
  await pause(lasts * fraction);
}

function runFiles(repository: Repository): string[] {
  const within = (directory: string): string[] => readdirSync(directory).map((name) => join(directory, name));
  return within(repository.path(".git/holdfast/stacks")).flatMap((stack) =>
    within(join(stack, "runs")).flatMap(within),
  );
}

async function leftovers({ cluster, repository, shape }: Bench, generation: number): Promise<string[]> {
  const list = async (path: string): Promise<KubeObject[]> =>
    (await request<{ items: KubeObject[] }>(cluster, path)).items;
  const maps = await list(`/api/v1/namespaces/${shape.name}/configmaps`);
  const names = maps.map(({ metadata }) => metadata.name).filter((name) => name !== "kube-root-ca.crt");
  const leases = await list(`/apis/coordination.k8s.io/v1/namespaces/${shape.home}/leases?labelSelector=tfstate=true`);
  const locks = leases.filter(
    ({ metadata, spec }) => metadata.name.includes(shape.name) && (spec as { holderIdentity?: string }).holderIdentity,
  );
  const states = ["base", "app"].map((stack) => `${shape.name}-${stack}`);
  const locked = await Promise.all(states.map((state) => shape.server?.isLocked(state)));
  const litter = [repository.git("status", "--short"), ...runFiles(repository)].filter(Boolean);
  const widget = `/apis/${groupAt(shape, generation)}/v1/widgets/main`;
  const lacksWidget = shape.rounds && !(await request(cluster, widget).catch(ifNotFound));
  return [
    ...(lacksWidget ? ["the object of the new CRD is missing"] : []),
    ...(names.join() === configMapsAt(generation).join() ? [] : [`the namespace has ${names.join(", ")}`]),
    ...locks.map(({ metadata }) => `${metadata.name} is still held`),
    ...states.flatMap((state, index) => (locked[index] ? [`${state} is still locked`] : [])),
    ...litter.map((file) => `left behind: ${file}`),
  ];
}
