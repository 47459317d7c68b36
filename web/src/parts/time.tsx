import type { ReactNode } from "react";
import { createStore, useStore } from "../data/store.ts";

const tick = createStore(0);
setInterval(() => tick.set(tick.get() + 1), 10_000);

const UNITS = [
  ["d", 86_400_000],
  ["h", 3_600_000],
  ["min", 60_000],
] as const;

function relative(ms: number): string {
  const [unit, size] = UNITS.find(([, size]) => Math.abs(ms) >= size) ?? [];
  if (size === undefined) return ms > 5000 ? "within a minute" : "just now";
  const amount = `${Math.floor(Math.abs(ms) / size)} ${unit}`;
  return ms > 0 ? `in ${amount}` : `${amount} ago`;
}

export function Time({ at }: { at: string }): ReactNode {
  useStore(tick);
  const date = new Date(at);
  return (
    <time dateTime={at} title={date.toString()}>
      {relative(date.getTime() - Date.now())}
    </time>
  );
}

const DAY = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });
const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });

/** For the record: the date and the time, in the reader's time zone. */
export function DateTime({ at }: { at: string }): ReactNode {
  const date = new Date(at);
  if (Number.isNaN(date.getTime())) return at;
  return (
    <time dateTime={at} title={date.toString()}>
      {DAY.format(date)}, {CLOCK.format(date)}
    </time>
  );
}
