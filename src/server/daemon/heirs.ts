import { posix } from "node:path";
import { shellCommand } from "../../base/words.ts";
import type { Stack } from "../../fleet/stack.ts";
import { splitId } from "../../fleet/stack-id.ts";
import type { Records } from "../../ledger/ledger.ts";

const MOST_OFFERED = 50;

/**
 * The stacks that a removed one may have been renamed to: those with no resources yet. First come those that the rename
 * guard holds for it, then those of the same directory or name.
 */
export function likelyHeirs(path: string, stacks: Stack[], records: Records): string[] {
  const { directory } = splitId(path);
  const likelihood = (stack: Stack): number => {
    const move = shellCommand("holdfast", "move", path, stack.path);
    const objections = records.get(stack.path)?.lastAttempt?.hold?.objections ?? [];
    if (objections.some(({ commands }) => commands?.includes(move))) return 2;
    return Number(posix.basename(stack.directory) === posix.basename(directory));
  };
  return stacks
    .filter((stack) => stack.error === undefined && !records.get(stack.path)?.applied?.resources)
    .sort((a, b) => likelihood(b) - likelihood(a))
    .slice(0, MOST_OFFERED)
    .map((stack) => stack.path);
}
