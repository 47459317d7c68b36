import { realpathSync } from "node:fs";
import { codeOf, UserError, unlessBug } from "../base/errors.ts";
import { mindingHeldBack } from "../checkout/held-back.ts";
import { type Checkout, openCheckout } from "../checkout/in-place.ts";
import { WHAT_IS_A_STACK } from "../fleet/discover.ts";
import { refuseOnlyInnerFleets } from "../fleet/inner-fleets.ts";
import type { Stack } from "../fleet/stack.ts";
import { type Selection, type Standpoint, selectStack, selectStacks } from "../fleet/stack-name.ts";
import { removedFrom } from "../reconcile/assess.ts";
import type { FleetStatus } from "../reconcile/status.ts";
import { sweepStackHomes } from "../run/prepare/stack-home.ts";
import type { Context } from "./command.ts";
import { printWarnings } from "./output/notices.ts";

/** Opens the fleet that a command was started in, for the length of `work`. */
export async function withCheckout<T>(
  context: Context,
  work: (checkout: Checkout) => Promise<T>,
  { fetch = false, offline = false } = {},
): Promise<T> {
  const checkout = await mindingHeldBack(await openCheckout(context.cwd, context.env, { fetch, offline }));
  printWarnings(checkout.fleet.warnings);
  try {
    // Someone who may only read this checkout still gets an answer.
    await sweepStackHomes(checkout, await idsIn(checkout)).catch((error: unknown) => codeOf(error) ?? unlessBug(error));
    return await work(checkout);
  } finally {
    await checkout.ledger.close();
  }
}

/** For a command that only shows the ledger. It fetches no unit's source, and so runs no `envFrom` command. */
export function withOfflineCheckout<T>(context: Context, work: (checkout: Checkout) => Promise<T>): Promise<T> {
  return withCheckout(context, work, { offline: true });
}

export function standpointOf({ cwd }: Context, { root }: Checkout): Standpoint {
  return { root, cwd: realpathSync(cwd) };
}

/** With `known`, those of the ledger count too. */
export async function idsIn({ fleet, ledger }: Checkout, { known = false } = {}): Promise<string[]> {
  return [...fleet.stacks.map(({ path }) => path), ...(known ? (await ledger.stacks()).keys() : [])];
}

/** The stacks that arguments name or match. */
export async function selectionOf(
  context: Context,
  checkout: Checkout,
  names: string[],
  { known = false } = {},
): Promise<Selection> {
  return selectStacks(standpointOf(context, checkout), names, await idsIn(checkout, { known }));
}

/** As `selectionOf`, for a command that takes every stack if it is given none. */
export async function stacksNamed(
  context: Context,
  checkout: Checkout,
  names: string[],
  { known = false } = {},
): Promise<Partial<Selection>> {
  return names.length === 0 ? {} : selectionOf(context, checkout, names, { known });
}

/** For `destroy` and `forget`, where a glob matches only stacks that are gone from git. */
export async function removedSelection(context: Context, checkout: Checkout, names: string[]): Promise<Selection> {
  const records = await checkout.ledger.stacks();
  const among = removedFrom(checkout.fleet, records).map(({ path }) => path);
  const known = [...(await idsIn(checkout)), ...records.keys()];
  const advice =
    records.size === 0
      ? "This checkout's ledger has no stacks. If a daemon runs the fleet, use the stack's page on its dashboard."
      : "`holdfast status` shows the removed stacks.";
  return selectStacks(standpointOf(context, checkout), names, known, { among, noun: "removed stack", advice });
}

/** The id of a stack that is in the fleet or in the ledger. */
export async function pathNamed(context: Context, checkout: Checkout, name: string): Promise<string> {
  return selectStack(standpointOf(context, checkout), name, await idsIn(checkout, { known: true }));
}

export async function stackNamed(context: Context, checkout: Checkout, name: string): Promise<Stack> {
  const path = selectStack(standpointOf(context, checkout), name, await idsIn(checkout));
  return checkout.fleet.stacks.find((stack) => stack.path === path) as Stack;
}

/** An empty fleet is far more often a wrong directory than a wish, so it is not reported as converged. */
export function requireStacks({ root, fleet }: Checkout, status: FleetStatus): FleetStatus {
  if (!status.hold) refuseOnlyInnerFleets(fleet);
  if (status.stacks.length === 0 && !status.hold)
    throw new UserError(`there are no stacks in ${root}`, { hint: WHAT_IS_A_STACK });
  return status;
}
