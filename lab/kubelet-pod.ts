import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, existsSync, mkdirSync, openSync, readFileSync, rmSync } from "node:fs";
import { constants } from "node:os";
import { messageOf } from "../src/base/errors.ts";
import { pause } from "../src/base/pause.ts";
import { environmentOf, processTable, signalProcess } from "../src/base/process-table.ts";
import { type Cluster, request } from "./cluster.ts";
import { type Container, type Pod, variablesOf } from "./kubelet-container.ts";
import { runProbes } from "./kubelet-probes.ts";
import type { Runtime } from "./kubelet-runtimes.ts";
import { prepareVolumes, type Volumes } from "./kubelet-volumes.ts";
import { hasExited } from "./program.ts";

/** One pod's processes. As in a container, all of them die with the first, and its files go too. Linux only. */
export class PodProcess {
  readonly pod: Pod;
  running = true;
  exitCode: number | undefined;
  readonly #cluster: Cluster;
  readonly #runtime: Runtime;
  readonly #directory: string;
  readonly #done: Promise<void>;
  #child: ChildProcess | undefined;
  #stopping = false;

  constructor(cluster: Cluster, pod: Pod, runtime: Runtime, directory: string) {
    this.pod = pod;
    this.#cluster = cluster;
    this.#runtime = runtime;
    this.#directory = directory;
    mkdirSync(directory, { recursive: true });
    this.#done = this.#run()
      .catch((error: unknown) => this.#report({ phase: "Failed", reason: "StandInError", message: messageOf(error) }))
      .finally(() => {
        this.running = false;
      });
  }

  /** What its containers have printed. */
  log(): string {
    return existsSync(this.#logFile) ? readFileSync(this.#logFile, "utf8") : "";
  }

  terminate(graceMs: number): void {
    if (this.#stopping) return;
    this.#stopping = true;
    const started = this.#child && !hasExited(this.#child) ? this.#child.pid : undefined;
    const first = started && this.#runtime.firstProcess(started);
    if (graceMs > 0 && first) signalProcess(first, "SIGTERM");
    setTimeout(() => this.kill(), graceMs).unref();
  }

  /** As when the kernel kills it for want of memory. */
  kill(): Promise<void> {
    this.#stopping = true;
    if (this.running) this.#killAll();
    return this.#done;
  }

  get #logFile(): string {
    return `${this.#directory}.log`;
  }

  async #run(): Promise<void> {
    const { initContainers = [], containers } = this.pod.spec;
    const [main] = containers;
    const volumes = await prepareVolumes(this.#cluster, this.pod, this.#directory);
    let exitCode = 0;
    for (const container of [...initContainers, main]) {
      if (exitCode === 0) exitCode = await this.#runContainer(container, volumes);
    }
    this.exitCode = exitCode;
    rmSync(this.#directory, { recursive: true, force: true, maxRetries: 5 });
    const ended = exitCode === 0 ? { reason: "Completed" } : { reason: "Error", message: this.log().slice(-2048) };
    await this.#reportContainer(exitCode === 0 ? "Succeeded" : "Failed", { terminated: { exitCode, ...ended } });
  }

  async #runContainer(container: Container, volumes: Volumes): Promise<number> {
    const variables = await variablesOf(this.#cluster, this.pod, container);
    const site = { cluster: this.#cluster, pod: this.pod, directory: this.#directory };
    const { argv, env } = await this.#runtime.prepare({ ...site, container, variables, volumes });
    if (this.#stopping) return 128 + constants.signals.SIGKILL;
    const log = openSync(this.#logFile, "a");
    const options = { cwd: this.#directory, env: { ...env, LAB_POD: this.pod.metadata.uid }, detached: true };
    this.#child = spawn(argv[0] ?? "", argv.slice(1), { ...options, stdio: ["ignore", log, log] });
    closeSync(log);
    const ended = new AbortController();
    const exit = once(this.#child, "exit").finally(() => ended.abort()) as Promise<[number | null, NodeJS.Signals]>;
    const verdicts = {
      ready: (ready: boolean) => this.#reportContainer("Running", { running: {} }, ready),
      dead: () => this.terminate(this.pod.spec.terminationGracePeriodSeconds * 1000),
    };
    const main = container === this.pod.spec.containers[0];
    const [[code, signal]] = await Promise.all([exit, main && runProbes(container, verdicts, ended.signal)]);
    while (this.#killAll()) await pause(20);
    return code ?? 128 + constants.signals[signal];
  }

  /** Engines leave the process group, so what belongs to the pod is told by a variable that all of it inherits. */
  #killAll(): boolean {
    const mark = `LAB_POD=${this.pod.metadata.uid}`;
    const members = processTable().filter(({ pid }) => environmentOf(pid).includes(mark));
    for (const { pid } of members) signalProcess(pid, "SIGKILL");
    return members.length > 0;
  }

  #reportContainer(phase: string, state: object, ready = false): Promise<void> {
    const [{ name, image }] = this.pod.spec.containers;
    return this.#report({
      phase,
      conditions: [{ type: "Ready", status: ready ? "True" : "False" }],
      containerStatuses: [{ name, image, imageID: "", ready, restartCount: 0, state }],
    });
  }

  /** A pod that was deleted by force has no status to write. */
  async #report(status: object): Promise<void> {
    const { namespace, name } = this.pod.metadata;
    const path = `/api/v1/namespaces/${namespace}/pods/${name}/status`;
    await request(this.#cluster, path, { method: "PATCH", body: { status } }).catch(() => undefined);
  }
}
