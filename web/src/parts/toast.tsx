import type { ReactNode } from "react";
import { createStore, useStore } from "../data/store.ts";
import { StateIcon } from "./state.tsx";

const SHOWN_MS = 6000;
const current = createStore<{ text: string; failed: boolean } | undefined>(undefined);

/** A failure stays until it is dismissed. */
export function toast(text: string, { failed = false } = {}): void {
  const shown = { text, failed };
  current.set(shown);
  if (!failed) setTimeout(() => current.get() === shown && current.set(undefined), SHOWN_MS);
}

export function Toasts(): ReactNode {
  const shown = useStore(current);
  return (
    <output className="toasts" aria-label="Messages">
      {shown && (
        <span className="toast">
          <StateIcon state={shown.failed ? "failed" : "converged"} />
          <span>{shown.text}</span>
          <button type="button" className="plain" onClick={() => current.set(undefined)}>
            Dismiss
          </button>
        </span>
      )}
    </output>
  );
}
