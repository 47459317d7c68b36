import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, openSync, readFileSync } from "node:fs";
import { eventually } from "./eventually.ts";
import { hasExited } from "./program.ts";

export interface Daemon {
  pid: number;
  /** Kills it and all that it started. */
  stop(): Promise<void>;
}

interface DaemonOptions {
  env: NodeJS.ProcessEnv;
  cwd?: string;
  /** The file that takes its output. */
  log: string;
  /** Polled until it neither throws nor returns `false`. */
  ready(): unknown;
}

// Descriptor 3 closes when this process ends, even by SIGKILL, and the watcher then ends the daemon's process group.
const TETHER = '(read -r _ <&3; kill -KILL 0) & exec "$@" 3<&-';

/** Starts a server that cannot outlive this process, and waits until it is ready. */
export async function startDaemon(program: string, args: readonly string[], options: DaemonOptions): Promise<Daemon> {
  const log = openSync(options.log, "a");
  const child = spawn("/bin/sh", ["-c", TETHER, "sh", program, ...args], {
    env: options.env,
    cwd: options.cwd,
    detached: true,
    stdio: ["ignore", log, log, "pipe"],
  });
  closeSync(log);
  const exited = once(child, "exit");
  const stop = async (): Promise<void> => {
    child.stdio[3]?.destroy();
    await exited;
  };
  try {
    await eventually(() => hasExited(child) || options.ready(), { timeout: 180_000, interval: 200 });
    if (hasExited(child)) throw new Error("it exited");
  } catch (cause) {
    await stop();
    const tail = readFileSync(options.log, "utf8").split("\n").slice(-20).join("\n");
    throw new Error(`${program} did not start:\n${tail}`, { cause });
  }
  return { pid: child.pid as number, stop };
}
