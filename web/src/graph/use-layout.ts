import { useEffect, useState } from "react";
import type { Layout, Sized } from "./layout.ts";

export type Laid = Layout | "too large" | "failed";

/** The last layout stays until the next is done. One that is no longer wanted is stopped. */
export function useLayout(groups: Sized[]): Laid | undefined {
  const [laid, setLaid] = useState<Laid>();
  useEffect(() => {
    const worker = new Worker(new URL("./layout-worker.ts", import.meta.url), { type: "module" });
    worker.onmessage = ({ data }: MessageEvent<Layout | undefined>) => setLaid(data ?? "too large");
    worker.onerror = (event) => {
      event.preventDefault();
      setLaid("failed");
    };
    worker.postMessage(groups);
    return () => worker.terminate();
  }, [groups]);
  return laid;
}
