import { useEffect, useReducer } from "react";
import type { LiveEvent } from "../../../src/server/api-types.ts";
import { address, refreshSession } from "./api.ts";
import { afterEvent, type Live } from "./live-state.ts";

const RECONNECT_MS = 2000;

/** The fleet as the daemon streams it, with the log of `stack`. */
export function useLive(stack: string | undefined): Live {
  const [live, dispatch] = useReducer(afterEvent, { lost: false, runs: 0, audits: 0 });

  useEffect(() => {
    let source: EventSource | undefined;
    let timer: number | undefined;
    const close = (): void => {
      source?.close();
      clearTimeout(timer);
    };
    const connectLater = (): void => {
      close();
      refreshSession().catch(() => {});
      timer = window.setTimeout(connect, RECONNECT_MS);
    };
    const connect = (): void => {
      close();
      // A browser allows six connections to a host over HTTP/1.1, which tabs in the background would use up.
      if (document.hidden) return;
      source = new EventSource(address("/api/events", { stack }));
      source.onmessage = ({ data }) => {
        const event: LiveEvent = JSON.parse(data);
        // The daemon is not lost, and another tab may have signed in anew.
        if (event.type === "signed-out") connectLater();
        else dispatch(event);
      };
      // EventSource gives up on any HTTP error and does not say which, so we ask whether the session ended.
      source.onerror = () => {
        dispatch({ type: "lost" });
        connectLater();
      };
    };
    connect();
    document.addEventListener("visibilitychange", connect);
    return () => {
      close();
      document.removeEventListener("visibilitychange", connect);
    };
  }, [stack]);

  return live;
}
