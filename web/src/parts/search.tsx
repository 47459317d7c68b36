import type { KeyboardEvent, ReactNode } from "react";
import { wordsOf } from "../../../src/base/search.ts";
import type { StackRow } from "../../../src/server/api-types.ts";
import { setQuery, useRoute } from "../data/route.tsx";

/** The stacks that have every word of `query` in their path, state or reasons, or as their health. */
export function matching(stacks: StackRow[], query: string): StackRow[] {
  const words = wordsOf(query);
  if (words.length === 0) return stacks;
  return stacks.filter(({ path, state, reasons, paused, health, healthReasons }) => {
    const text = [path, state, paused ? "paused" : "", ...reasons, ...healthReasons].join(" ").toLowerCase();
    return words.every((word) => word === health || text.includes(word));
  });
}

function leave(event: KeyboardEvent<HTMLInputElement>): void {
  if (event.key === "Escape") event.currentTarget.blur();
  if (event.key !== "Enter" && event.key !== "ArrowDown") return;
  event.preventDefault();
  event.currentTarget.closest("section")?.querySelector<HTMLElement>("[data-row]")?.focus();
}

/** Edits `q` in the address, and goes back to the first page. Enter moves on to the first row of its section. */
export function Search({ label = "Search stacks" }: { label?: string }): ReactNode {
  const { searchParams } = useRoute();
  return (
    <label className="search">
      <input
        type="search"
        aria-label={label}
        placeholder={label}
        spellCheck={false}
        value={searchParams.get("q") ?? ""}
        onChange={({ target }) => setQuery({ q: target.value, before: undefined, page: undefined })}
        onKeyDown={leave}
      />
      <kbd className="wide-only">/</kbd>
    </label>
  );
}
