import { formatDuration } from "../src/base/duration.ts";
import type { Cost } from "./meter.ts";

export type Target =
  | { kind: "faster"; times: number; megabytes?: number }
  | { kind: "at-most"; times: number }
  /** The baseline is Holdfast itself, on a fleet `times` smaller. */
  | { kind: "linear"; times: number; megabytes?: number };

export interface Row {
  work: string;
  cost: Cost;
  baseline: string;
  baselineCost: Cost;
  target: Target;
}

export const HEADER = `| Work | Holdfast | Baseline | Its cost | Result | Target | Met |\n${"|---".repeat(7)}|`;

/** One line of a Markdown table. */
export function formatRow(row: Row): string {
  const { result, target, met } = judge(row);
  const cells = [row.work, formatCost(row.cost), row.baseline, formatCost(row.baselineCost), result, target];
  return `| ${cells.join(" | ")} | ${met ? "yes" : "no"} |`;
}

function judge({ cost, baselineCost, target }: Row): { result: string; target: string; met: boolean } {
  const time = cost.seconds / baselineCost.seconds;
  const megabytes = "megabytes" in target ? target.megabytes : undefined;
  const [room, fits] = [megabytes ? `, in ${megabytes} MB` : "", cost.bytes / 1e6 <= (megabytes ?? Infinity)];
  switch (target.kind) {
    case "faster":
      return {
        result: `${times(1 / time)} faster`,
        target: `${times(target.times)} faster${room}`,
        met: 1 / time >= target.times && fits,
      };
    case "at-most":
      return { result: `${times(time)} as long`, target: `at most ${times(target.times)}`, met: time <= target.times };
    case "linear": {
      const memory = cost.bytes / baselineCost.bytes;
      return {
        result: `${times(time)} the time, ${times(memory)} the memory`,
        target: `at most ${times(target.times)}${room}`,
        met: Math.max(time, memory) <= target.times && fits,
      };
    }
  }
}

function times(ratio: number): string {
  return `${Number(ratio.toPrecision(3))}×`;
}

function formatCost({ seconds, bytes }: Cost): string {
  return `${formatDuration(seconds * 1000)}, ${Math.round(bytes / 1e6)} MB`;
}
