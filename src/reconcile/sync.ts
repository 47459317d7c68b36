/** The loop for a git checkout, behind the gates that only git can judge. */
import { UserError } from "../base/errors.ts";
import { some } from "../base/words.ts";
import { dirtyInputs } from "../fleet/dirty.ts";
import { collapseGate } from "../guard/collapse-git.ts";
import { advance, refuseOlder } from "../guard/revision-order.ts";
import type { Hold } from "../ledger/records.ts";
import { approvedBy, assess } from "./assess.ts";
import { type Checkout, siteOf, type Watching } from "./checkout.ts";
import { type Request, reconcile } from "./reconcile.ts";
import type { Runner } from "./run-order.ts";
import type { FleetStatus, StackStatus } from "./status.ts";

export interface PassOptions extends Watching, Omit<Request, "fleet" | "revision" | "intent"> {
  runner?: Runner | undefined;
}

export interface SyncOptions extends PassOptions {
  allowDirty?: boolean | undefined;
  allowOlder?: boolean | undefined;
}

/** One pass of the loop over a checkout, with no gate before it. */
export function pass(checkout: Checkout, intent: Request["intent"], options: PassOptions): Promise<FleetStatus> {
  const { fleet, revision } = checkout;
  return reconcile({ ...options, fleet, revision, intent }, siteOf(checkout, options), options.runner);
}

export async function sync(checkout: Checkout, options: SyncOptions = {}): Promise<FleetStatus> {
  const { repo, head, ledger } = checkout;
  if (!options.allowOlder) await refuseOlder(repo, head, await ledger.fleet());
  const held = await heldByCollapse(checkout, { record: true, stacks: options.stacks });
  if (held) return held;
  if (!options.allowDirty) await refuseDirty(checkout, options.stacks);
  await advance(repo, head, ledger, { rewind: options.allowOlder === true });
  const status = await pass(checkout, "apply", options);
  return { ...status, stacks: await destroyApproved(checkout, status.stacks, options) };
}

/** What a sync would do. It applies nothing, takes no lock and changes no stack's record. */
export async function plan(checkout: Checkout, options: PassOptions = {}): Promise<FleetStatus> {
  return (
    (await heldByCollapse(checkout, { record: false, stacks: options.stacks })) ?? pass(checkout, "preview", options)
  );
}

export async function statusOf(checkout: Checkout): Promise<FleetStatus> {
  return (
    (await heldByCollapse(checkout, { record: false })) ?? {
      revision: checkout.revision.id,
      stacks: await assessAll(checkout),
    }
  );
}

async function assessAll({ fleet, ledger }: Checkout): Promise<StackStatus[]> {
  const [records, claims] = await Promise.all([ledger.stacks(), ledger.claims()]);
  return assess(fleet, records, claims);
}

/** The status of a fleet that is held by a collapse, or `undefined` if it is not. */
export async function heldByCollapse(
  checkout: Checkout,
  { record, stacks }: { record: boolean; stacks?: string[] | undefined },
): Promise<FleetStatus | undefined> {
  const { repo, revision, ledger, fleet } = checkout;
  const hold: Hold | undefined = await collapseGate(repo, revision, ledger, {
    record,
    stacks: fleet.stacks.map(({ path }) => path),
  });
  if (!hold) return undefined;
  const reasons = hold.objections.map(({ reason }) => reason);
  const held = (await assessAll(checkout))
    .filter(({ path }) => stacks?.includes(path) ?? true)
    .map(({ path }): StackStatus => ({ path, state: "held", ran: false, reasons, approval: hold.approval }));
  return { revision: revision.id, stacks: held, hold };
}

async function refuseDirty({ repo, tree, fleet, env }: Checkout, named: string[] | undefined): Promise<void> {
  const dirty = await dirtyInputs(repo, tree, fleet, env);
  const selected = fleet.stacks.filter(
    ({ path, settings }) => dirty.has(path) && (named?.includes(path) ?? settings.apply !== "manual"),
  );
  if (selected.length === 0) return;
  const files = new Set(selected.flatMap(({ path }) => dirty.get(path) ?? []));
  throw new UserError(
    `uncommitted changes to the inputs of ${some(selected.map(({ path }) => path))}: ${some([...files], 8)}`,
    {
      hint: "Commit them, or preview them with `holdfast plan`. To apply what is not in git, pass --allow-dirty.",
    },
  );
}

/** A destroy that was asked for and approved is the next sync's work, like any other released hold. */
async function destroyApproved(
  checkout: Checkout,
  statuses: StackStatus[],
  options: PassOptions,
): Promise<StackStatus[]> {
  const settled: StackStatus[] = [];
  for (const status of statuses) {
    const approved = status.state === "removed" && status.hold && approvedBy(await checkout.ledger.stack(status.path));
    const due = approved && !options.signal?.aborted;
    const after = due ? await (await import("./retire.ts")).destroyStack(checkout, status.path, options) : status;
    settled.push(after);
  }
  return settled;
}
