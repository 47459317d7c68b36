import { useEffect, useRef, useState } from "react";
import type { Reads } from "../../../src/server/api-types.ts";
import { type Reading, useRead } from "./use-read.ts";

export const TYPING_MS = 250;

/** `value`, once it has stayed the same for `ms`. */
export function useSettled<Value>(value: Value, ms: number): Value {
  const [settled, setSettled] = useState(value);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(value), ms);
    return () => clearTimeout(timer);
  }, [value, ms]);
  return settled;
}

/** As `useRead`, for a query that is typed: it waits for a pause, and shows the last answer until the next has come. */
export function useSearch<P extends keyof Reads>(
  path: P,
  query: Reads[P]["query"],
  version: unknown,
): Reading<Reads[P]["answer"]> & { stale: boolean } {
  const wanted = JSON.stringify(query);
  const asked = useSettled(wanted, TYPING_MS);
  const reading = useRead(path, JSON.parse(asked), version);
  const last = useRef(reading.data);
  if (reading.data || reading.error) last.current = reading.data;
  return { ...reading, data: last.current, stale: asked !== wanted || last.current !== reading.data };
}
