import { spawnSync } from "node:child_process";
import { existsSync, readFileSync, readlinkSync } from "node:fs";
import { hostname, userInfo } from "node:os";
import { readProcess } from "./process-table.ts";

/** Names one process for ever: a pid alone is reused, and means nothing in another container or after a reboot. */
export interface ProcessId {
  machine: string;
  pid: number;
  started: string;
}

const LINUX = process.platform === "linux";
let machine: string | undefined;

/** Equal for two processes exactly when they can see each other's pids. */
function thisMachine(): string {
  machine ??= LINUX
    ? `${hostname()} ${readFileSync("/proc/sys/kernel/random/boot_id", "utf8").trim()} ${readlinkSync("/proc/self/ns/pid")}`
    : hostname();
  return machine;
}

/** `user@host`, as an engine names the holder of a lock. */
export function whoAmI(): string {
  try {
    return `${userInfo().username}@${hostname()}`;
  } catch {
    return `@${hostname()}`; // A container's uid need not have a name.
  }
}

/** The kernel gives these numbers to the namespaces that it starts with. */
const HOST_NAMESPACES = { pid: "pid:[4026531836]", uts: "uts:[4026531838]" };

/**
 * Who else may run an engine under this host name: `none` in a container or on a machine for one job, `unseen` in a
 * container that has its host's name, and otherwise those in the process table.
 */
export function othersOnHost(env: NodeJS.ProcessEnv): "none" | "unseen" | undefined {
  const isHosts = (kind: "pid" | "uts"): boolean => readlinkSync(`/proc/self/ns/${kind}`) === HOST_NAMESPACES[kind];
  if (!LINUX || isHosts("pid")) return env.RUNNER_ENVIRONMENT === "github-hosted" ? "none" : undefined;
  // With `--network host`, Docker copies the host's name, and the container sees the host's bridge.
  const inDocker = ["/.dockerenv", "/run/.containerenv"].some((file) => existsSync(file));
  if (isHosts("uts") || (inDocker && existsSync("/sys/class/net/docker0"))) return "unseen";
  return inDocker || env.KUBERNETES_SERVICE_HOST !== undefined ? "none" : undefined;
}

export function identify(pid: number): ProcessId {
  return { machine: thisMachine(), pid, started: startOf(pid) ?? "" };
}

export function livenessOf(id: ProcessId): "alive" | "dead" | "elsewhere" {
  if (id.machine !== thisMachine()) return "elsewhere";
  return startOf(id.pid) === id.started ? "alive" : "dead";
}

/** When a live process started, in the system's own terms. */
function startOf(pid: number): string | undefined {
  if (LINUX) return readProcess(pid)?.started;
  // Two Holdfasts must spell the time alike, whatever their language and time zone.
  const env = { ...process.env, LC_ALL: "C", TZ: "UTC" };
  const { error, stdout } = spawnSync("ps", ["-o", "stat=,lstart=", "-p", String(pid)], { env, encoding: "utf8" });
  if (error) throw error;
  const [, state, started] = /^(\S+)\s+(.+)$/.exec(stdout.trim()) ?? [];
  return state?.startsWith("Z") ? undefined : started;
}

/** As a claim names its holder. */
export function thisProcess(): string {
  return `${whoAmI()} (pid ${process.pid})`;
}
