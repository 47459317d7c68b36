/** What the API says of outside inputs. One that nothing probes is said to be unchecked, never unchanged. */
import { wordsOf } from "../../base/search.ts";
import type { Stack } from "../../fleet/stack.ts";
import type { Records } from "../../ledger/ledger.ts";
import {
  inputViews,
  isShared,
  type OutsideInput,
  type OutsideRecord,
  onlyAPlan,
  uncheckedIn,
} from "../../ledger/outside-inputs.ts";
import { canProbe } from "../../outside/prober.ts";
import type { Reads, SharedInput, StackDetail, StackRow } from "../api-types.ts";

type Following = Pick<Stack, "path" | "error"> & { settings: Pick<Stack["settings"], "follow"> };

/** `stack` is absent if it is gone from git. */
export function outsideOf(
  stack: Following | undefined,
  outside: OutsideRecord | undefined,
): Pick<StackDetail, "outsideInputs" | "outsideUnchecked"> {
  const notes = new Set([
    ...uncheckedIn(outside),
    ...(outside?.gaps ?? []),
    ...(outside?.planOnly ?? []).map(onlyAPlan),
  ]);
  if (outside?.incomplete) notes.add("what its interrupted run read from outside git is not on record");
  const outsideInputs = inputViews(outside).map((view, index) => {
    const prefix = `${view.name}: `;
    const note = [...notes].find((one) => one.startsWith(prefix));
    if (note !== undefined) notes.delete(note);
    const input = outside?.inputs[index] as OutsideInput;
    const unprobed = !canProbe(input.source) ? "only a drift check reads it" : undefined;
    const unchecked = whyNotFollowed(stack) ?? view.unchecked ?? note?.slice(prefix.length) ?? unprobed;
    return { ...view, unchecked };
  });
  return { outsideInputs, outsideUnchecked: [...notes] };
}

/** A page reads a stack's inputs again when its row changes, which its state and reasons need not. */
export function countOutside(outside: OutsideRecord | undefined): StackRow["outside"] {
  const changed = outside?.inputs.filter(({ seen }) => seen).length ?? 0;
  const unchecked = outside?.inputs.filter((input) => input.unchecked).length ?? 0;
  return changed + unchecked > 0 ? { changed, unchecked } : undefined;
}

function whyNotFollowed(stack: Following | undefined): string | undefined {
  if (stack === undefined) return "the stack is gone from git";
  if (stack.settings.follow === false) return "the stack has `follow: false`";
  return stack.error === undefined ? undefined : "the stack's files have an error";
}

/** The inputs that have every word of `query` in their name. Those that have changed come first, then the unchecked. */
export function sharedInputsOf(
  stacks: Following[],
  records: Records,
  { query = "", name, limit }: Reads["/api/outside-inputs"]["query"],
): Reads["/api/outside-inputs"]["answer"] {
  const words = wordsOf(query);
  const isWanted = (one: string): boolean =>
    (name ?? one) === one && words.every((word) => one.toLowerCase().includes(word));
  const found = new Map<string, SharedInput>();
  for (const stack of stacks) {
    const outside = records.get(stack.path)?.applied?.outside;
    const inputs = outside?.inputs.filter((input) => isShared(input) && isWanted(input.name)) ?? [];
    for (const [index, view] of outsideOf(stack, { inputs }).outsideInputs.entries()) {
      const { name, kind, read, change, unchecked } = view;
      const server = inputs[index]?.server;
      const key = JSON.stringify([name, kind, server]);
      const input = found.get(key) ?? { name, kind, server, readers: [] };
      found.set(key, input);
      const alike = input.readers.find(
        (one) => one.read === read && one.change === change && one.unchecked === unchecked,
      );
      if (!alike) input.readers.push({ read, change, unchecked, stacks: [stack.path] });
      else if (alike.stacks.at(-1) !== stack.path) alike.stacks.push(stack.path);
    }
  }
  const sorted = [...found.values()].sort((a, b) => urgencyOf(b) - urgencyOf(a) || (a.name < b.name ? -1 : 1));
  return { inputs: sorted.slice(0, limit), total: sorted.length };
}

function urgencyOf({ readers }: SharedInput): number {
  return readers.some(({ change }) => change) ? 2 : Number(readers.some(({ unchecked }) => unchecked));
}
