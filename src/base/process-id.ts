import { execFileSync } from "node:child_process";
import { readFileSync, readlinkSync } from "node:fs";
import { hostname } from "node:os";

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

export function identify(pid: number): ProcessId {
  return { machine: thisMachine(), pid, started: startOf(pid) ?? "" };
}

export function livenessOf(id: ProcessId): "alive" | "dead" | "elsewhere" {
  if (id.machine !== thisMachine()) return "elsewhere";
  return startOf(id.pid) === id.started ? "alive" : "dead";
}

/** When a live process started, in the system's own terms. A zombie is not alive: nothing may reap it in a container. */
function startOf(pid: number): string | undefined {
  try {
    if (!LINUX) {
      const line = execFileSync("ps", ["-o", "stat=,lstart=", "-p", String(pid)], { encoding: "utf8" }).trim();
      return line.startsWith("Z") ? undefined : line.replace(/^\S+\s+/, "");
    }
    const stat = readFileSync(`/proc/${pid}/stat`, "utf8");
    const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
    return fields[0] === "Z" ? undefined : fields[19];
  } catch {
    return undefined;
  }
}
