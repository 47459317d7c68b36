/** Which stacks a person's sync request is recorded for, and when it is refused. All of it is pure. */
import { UserError } from "../../base/errors.ts";
import { some } from "../../base/words.ts";
import type { Fleet, Stack } from "../../fleet/stack.ts";
import { AT_ROOT, type Selection, selectStacks } from "../../fleet/stack-name.ts";
import { isSettled } from "../../reconcile/status.ts";
import { windowsAt } from "../../reconcile/sync-windows.ts";
import type { Snapshot } from "./views.ts";

/** The stacks that a request names or matches. `others` count beside the fleet's. */
export function selectionIn({ stacks }: Fleet, names: string[], others: string[] = []): Selection {
  return selectStacks(AT_ROOT, names, [...stacks.map(({ path }) => path), ...others]);
}

/**
 * Throws where a named stack could not run until a person has done something else. What only a glob has chosen is
 * treated as in a sync of the whole fleet.
 */
export function stacksToSync(
  snapshot: Snapshot,
  { stacks: paths, globbed, force }: Partial<Selection> & { force?: boolean },
  now: number,
): Stack[] {
  const { fleet } = snapshot.checkout;
  const statuses = new Map(snapshot.status.stacks.map((status) => [status.path, status]));
  const isPaused = ({ path }: Stack): boolean => snapshot.records.get(path)?.paused !== undefined;
  const stuck = stuckDependencies(snapshot, new Set(paths));
  const chosen = new Set(paths ?? fleet.stacks.map(({ path }) => path));
  const unnamed = new Set(paths ? globbed : chosen);
  const closed = windowsAt(fleet.settings.serve.windows, now);
  const runs = (stack: Stack): boolean =>
    stack.error === undefined && stack.settings.apply !== "manual" && !isPaused(stack) && !closed(stack.path);
  // Without `force` these need no recording: whatever has work left is retried anyway.
  const forced = fleet.stacks.filter(
    (stack) => force && unnamed.has(stack.path) && runs(stack) && !stuck.has(stack.path),
  );

  const named = fleet.stacks.filter(({ path }) => chosen.has(path) && !unnamed.has(path));
  const paused = named.filter(isPaused).map(({ path }) => path);
  if (paused.length > 0) throw new UserError(`paused: ${some(paused)}`, { hint: "resume first" });
  const unreadable = named.find(({ error }) => error !== undefined);
  if (unreadable) throw new UserError(`${unreadable.path} cannot be read: ${unreadable.error}`);
  const due = named.filter(({ path }) => force || !isSettled(statuses.get(path)));
  const blocked = due.find(({ path }) => stuck.has(path));
  if (!blocked) return [...due, ...forced];
  throw new UserError(`${blocked.path} waits for ${stuck.get(blocked.path)}`, { hint: "settle that stack first" });
}

/** By stack, a dependency that will not converge by itself, as `base (failed)`. One that is `retried` now may. */
export function stuckDependencies(
  { checkout, status, records }: Snapshot,
  retried: ReadonlySet<string>,
): Map<string, string> {
  const statuses = new Map(status.stacks.map((row) => [row.path, row]));
  const blocksOthers = new Map<string, string>();
  const stuck = new Map<string, string>();
  for (const { path, dependencies, settings } of checkout.fleet.stacks) {
    const upstream = dependencies.map((dependency) => blocksOthers.get(dependency.path)).find(Boolean);
    if (upstream) stuck.set(path, upstream);
    const row = statuses.get(path);
    if (!row || isSettled(row) || row.state === "running" || settings.apply === "manual") continue;
    const needsPerson =
      ["failed", "held", "locked"].includes(row.state) && !retried.has(path) && !records.get(path)?.requested;
    const own = records.get(path)?.paused ? `${path} (paused)` : needsPerson ? `${path} (${row.state})` : undefined;
    const reason = own ?? upstream;
    if (reason) blocksOthers.set(path, reason);
  }
  return stuck;
}
