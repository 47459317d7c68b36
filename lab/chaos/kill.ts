import { processTable, signalProcess } from "../../src/base/process-table.ts";

/** Kills a process and all that it started, detached or not, as the loss of a CI pod does. */
export function killTree(root: number): void {
  const frozen = new Set<number>();
  // Each is stopped before its children are looked for, so that none can start another or notice a death.
  for (let next = [root]; next.length > 0; ) {
    for (const pid of next) {
      signalProcess(pid, "SIGSTOP");
      frozen.add(pid);
    }
    next = processTable().flatMap(({ pid, parent }) => (frozen.has(parent) && !frozen.has(pid) ? [pid] : []));
  }
  for (const pid of [...frozen].reverse()) signalProcess(pid, "SIGKILL");
}
