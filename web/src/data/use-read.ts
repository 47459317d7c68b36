import { useEffect, useRef, useState } from "react";
import type { Reads } from "../../../src/server/api-types.ts";
import { address, type Refusal, read } from "./api.ts";

/** A sync of a large fleet ends many runs a second, and the daemon limits the rate of requests. */
const LEAST_GAP_MS = 1000;

export interface Reading<T> {
  /** The last answer, which stays while a newer one is on its way. */
  data?: T | undefined;
  error?: Refusal | undefined;
  retry(): void;
}

/** Reads from the API, and again whenever `version` changes. */
export function useRead<P extends keyof Reads>(
  path: P,
  query: Reads[P]["query"],
  version?: unknown,
): Reading<Reads[P]["answer"]> {
  const url = address(path, query);
  const [result, setResult] = useState<{ url: string; at: number; data?: Reads[P]["answer"]; error?: Refusal }>();
  const [retries, setRetries] = useState(0);
  const latest = useRef({ url: "", at: 0 });

  // `url` stands for `path` and `query` among the dependencies.
  useEffect(() => {
    const wait = latest.current.url === url ? latest.current.at + LEAST_GAP_MS - performance.now() : 0;
    const timer = setTimeout(async () => {
      const at = performance.now();
      latest.current = { url, at };
      const outcome = await read(path, query).then(
        (data) => ({ data }),
        (error: Refusal) => ({ error }),
      );
      // A slow daemon may answer only after the next read has begun, so any answer newer than the one shown counts.
      setResult((last) =>
        last && last.at > at ? last : { url, at, data: last?.url === url ? last.data : undefined, ...outcome },
      );
    }, wait);
    return () => clearTimeout(timer);
  }, [url, version, retries]);

  return { ...(result?.url === url && result), retry: () => setRetries(retries + 1) };
}
