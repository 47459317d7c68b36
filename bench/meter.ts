import { readdirSync, readFileSync } from "node:fs";
import { type ProgramOptions, start } from "../lab/program.ts";
import { shellCommand } from "../src/base/words.ts";

export interface Cost {
  seconds: number;
  /** The most resident memory seen at once, over the command and all that it started. */
  bytes: number;
}

const PAGE_BYTES = 4096;
const TICKS_PER_SECOND = 100;
/** Where these lie among the fields of /proc/PID/stat that follow the program's name. */
const STAT = { parent: 1, user: 11, system: 12, childrenUser: 13, childrenSystem: 14, residentPages: 21 };

/** Runs a command that must exit 0, and measures it. */
export async function measure(command: readonly string[], options: ProgramOptions): Promise<Cost & { stdout: string }> {
  const [program = "", ...args] = command;
  const began = performance.now();
  const { child, done } = start(program, args, options);
  const pid = child.pid as number;
  let bytes = 0;
  const sample = (read: (pid: number) => number, interval: number): NodeJS.Timeout =>
    setInterval(() => {
      bytes = Math.max(bytes, read(pid));
    }, interval);
  // Reading every process costs too much to do often, and a short command would end between two such readings.
  const timers = [sample(peakOf, 10), sample(residentInTree, 250)];
  const { code, stdout, stderr } = await done.finally(() => timers.forEach(clearInterval));
  const seconds = (performance.now() - began) / 1000;
  if (code !== 0) throw new Error(`${shellCommand(...command)} exited with ${code}\n${(stdout + stderr).slice(-4000)}`);
  return { seconds, bytes, stdout };
}

/** The median time and the highest peak of `times` runs. */
export async function median(times: number, once: () => Promise<Cost>): Promise<Cost> {
  const costs: Cost[] = [];
  while (costs.length < times) costs.push(await once());
  const seconds = costs.map((cost) => cost.seconds).sort((a, b) => a - b);
  return { seconds: seconds[Math.floor(times / 2)] ?? Number.NaN, bytes: Math.max(...costs.map((cost) => cost.bytes)) };
}

/** The most memory that one process has held so far. */
export function peakOf(pid: number): number {
  return Number(/^VmHWM:\s*(\d+)/m.exec(readProc(`${pid}/status`))?.[1] ?? 0) * 1024;
}

/** The processor time of a process and of its children that have ended. */
export function processorSeconds(pid: number): number {
  const fields = [STAT.user, STAT.system, STAT.childrenUser, STAT.childrenSystem];
  const stat = statOf(pid);
  return fields.reduce((ticks, field) => ticks + Number(stat[field]), 0) / TICKS_PER_SECOND;
}

function residentInTree(root: number): number {
  const processes = readdirSync("/proc")
    .map(Number)
    .filter(Number.isInteger)
    .map((pid) => ({ pid, stat: statOf(pid) }));
  const tree = processes.filter(({ pid }) => pid === root);
  for (const parent of tree) tree.push(...processes.filter(({ stat }) => Number(stat[STAT.parent]) === parent.pid));
  return tree.reduce((pages, { stat }) => pages + Number(stat[STAT.residentPages]), 0) * PAGE_BYTES;
}

function statOf(pid: number): string[] {
  const stat = readProc(`${pid}/stat`);
  return stat.slice(stat.lastIndexOf(")") + 2).split(" ");
}

/** Empty for a process that has just ended. */
function readProc(path: string): string {
  try {
    return readFileSync(`/proc/${path}`, "utf8");
  } catch {
    return "";
  }
}
