/** `parallelism`, as one limit on all of a process's engines. */
import { Slots } from "../base/slots.ts";

/**
 * The most urgent first. `drift` is a check that a changed object or a person has called for, and `routine` any other.
 * Heals and destroys go with the applies.
 */
const LANES = ["drift", "apply", "preview", "routine"] as const;

export type Lane = (typeof LANES)[number];
export type EngineSlots = Slots<Lane>;
type Active = Readonly<Record<Lane, number>>;

export function engineSlots(admits: (lane: Lane, active: Active) => boolean): EngineSlots {
  return new Slots({ lanes: LANES, admits });
}

/** For a command, which does one kind of work at a time. */
export function commandSlots(parallelism: number): EngineSlots {
  return engineSlots((_lane, active) => hasFreeSlot(parallelism, active));
}

function hasFreeSlot(parallelism: number, { drift, apply, preview, routine }: Active): boolean {
  return drift + apply + preview + routine < parallelism;
}

/**
 * For the daemon, which keeps one slot from plans for the sake of applies, and one from applies for the sake of drift
 * checks. With two slots it keeps none for drift, or one hung apply would stop all others.
 */
export function daemonAdmits(parallelism: number, lane: Lane, active: Active): boolean {
  const { drift, apply, preview, routine } = active;
  const leavesOneToApply = drift + preview + routine < Math.max(1, parallelism - 1);
  const leavesOneForDrift = parallelism < 3 || apply + preview < parallelism - 1;
  const leavesOneForUrgent = preview + routine < Math.max(1, parallelism - 2);
  const rules: Record<Lane, boolean> = {
    drift: leavesOneToApply,
    apply: leavesOneForDrift,
    preview: leavesOneToApply && leavesOneForDrift && leavesOneForUrgent,
    routine: leavesOneToApply && leavesOneForUrgent,
  };
  return hasFreeSlot(parallelism, active) && rules[lane];
}

/** For work that runs its engines elsewhere. It waits for one slot, takes up to `most` if they are free, and keeps them to its end. */
export async function withPreviewSlots<Result>(
  slots: EngineSlots,
  most: number,
  signal: AbortSignal,
  work: (granted: number) => Promise<Result>,
): Promise<Result> {
  signal.throwIfAborted();
  const releases: (() => void)[] = [];
  let wake = (): void => {};
  const woken = new Promise<void>((resolve) => {
    wake = resolve;
  });
  const hold = (): Promise<void> =>
    new Promise((release) => {
      releases.push(release);
      wake();
    });
  const withdrawals = Array.from({ length: most }, () => slots.request("preview", () => hold()));
  signal.addEventListener("abort", wake);
  await woken;
  signal.removeEventListener("abort", wake);
  for (const withdraw of withdrawals) withdraw();
  try {
    signal.throwIfAborted();
    return await work(releases.length);
  } finally {
    for (const release of releases) release();
  }
}
