import { type ReactNode, useState } from "react";
import { count } from "../../../src/base/words.ts";

/** The first `limit` items, and the button for the foot of a panel that brings the rest. */
export function useFolded<Item>(items: Item[], limit: number, noun: string): [shown: Item[], more: ReactNode] {
  const [all, setAll] = useState(false);
  if (all || items.length <= limit) return [items, null];
  const more = (
    <button type="button" className="plain more" onClick={() => setAll(true)}>
      Show {count(items.length - limit, `more ${noun}`)}
    </button>
  );
  return [items.slice(0, limit), more];
}
