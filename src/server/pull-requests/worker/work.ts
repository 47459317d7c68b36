/** The worker: all that reads or runs a pull request's files happens here, and not in the daemon. */
import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import { withDeadline } from "../../../base/deadline.ts";
import { messageWithHint } from "../../../base/errors.ts";
import { Secrets } from "../../../base/secrets.ts";
import { shorten } from "../../../base/words.ts";
import type { Checkout } from "../../../checkout/in-place.ts";
import { loadRunnableFleet } from "../../../checkout/runnable-fleet.ts";
import { requireSubmodules } from "../../../fleet/submodules.ts";
import { openRepository, resolveCommit } from "../../../git/repository.ts";
import { nestedPlace } from "../../../git/run.ts";
import { workTree } from "../../../git/work-tree.ts";
import { MAX_PART_BYTES } from "../../../kube/chunked-secret.ts";
import { pack } from "../../../kube/job/job-status.ts";
import { openLedger } from "../../../ledger/open.ts";
import type { PlannedChange } from "../../../ledger/plan-records.ts";
import { previewStacks, survey } from "../../../reconcile/review.ts";
import type { StackStatus } from "../../../reconcile/status.ts";
import type { RunEvent } from "../../../run/request.ts";
import { failIfUnfinished } from "../failures.ts";
import { statesNeeded } from "../local-states.ts";
import { fillLedger } from "./ledger-copy.ts";
import { layOutMerge, takenFromBase } from "./merge.ts";
import type { Order, PlanTask } from "./messages.ts";

/** What every isolation can carry back, with room to spare. */
const MOST_CHARS = 8 * 2 ** 20;
const MOST_PACKED_BYTES = 0.8 * MAX_PART_BYTES;
const CHANGES_IN_BRIEF = 12;

interface Site {
  /** It is the worker's alone, and is thrown away. */
  directory: string;
  env: NodeJS.ProcessEnv;
  signal: AbortSignal;
}

/** Gives plain JSON. */
export async function carryOut(order: Order, archive: Buffer, site: Site): Promise<object> {
  const { directory, env, signal } = site;
  const ledger = await openLedger({ kind: "embedded", file: join(directory, "ledger.db") }, env);
  try {
    await fillLedger(ledger, order.ledger);
    const checkout = { ...(await openMerge(order, archive, site)), ledger };
    if (order.task === "plan") return { stacks: fitted(await planInTime(checkout, order, signal)) };
    const fromBase = await takenFromBase(checkout.repo, order.source);
    const surveyed = await survey(checkout, order.source.base, { fromBase });
    const merged = { stacks: checkout.fleet.stacks, top: checkout.repo.top, root: checkout.repo.root };
    return { ...surveyed, fromBase, statesNeeded: statesNeeded(order.states, surveyed.toPlan, merged) };
  } catch (error) {
    return { error: Secrets.fromEnv(env).mask(messageWithHint(error)) };
  } finally {
    await ledger.close();
  }
}

async function openMerge(
  { source, settings }: Order,
  archive: Buffer,
  { directory, env }: Site,
): Promise<Omit<Checkout, "ledger">> {
  const place = nestedPlace({ top: directory, env }, join(directory, "clone"));
  await layOutMerge(place, source, archive, join(directory, "archive"));
  const root = join(place.top, source.prefix);
  await mkdir(root, { recursive: true });
  const repo = await openRepository(root, place.env);
  const [head, tree] = await Promise.all([resolveCommit(repo, "HEAD"), workTree(repo)]);
  const fleet = requireSubmodules(await loadRunnableFleet(tree, { env, settings }));
  return { repo, root, home: join(directory, "holdfast"), tree, fleet, head, revision: { id: source.revision }, env };
}

/** A stack that hangs fails alone: the plans that have ended by then are kept. */
function planInTime(
  checkout: Checkout,
  { stacks, parallelism, timeoutMs }: PlanTask,
  outer: AbortSignal,
): Promise<StackStatus[]> {
  return withDeadline(timeoutMs, outer, async (signal) => {
    const planned = await previewStacks(checkout, { stacks, parallelism, signal, report });
    return signal.aborted && !outer.aborted ? planned.map((stack) => failIfUnfinished(stack, timeoutMs)) : planned;
  });
}

function report(event: RunEvent): void {
  if (event.type === "log") process.stderr.write(`${event.stack}: ${event.line}\n`);
}

/** A result that is too large loses its detail, for which a comment would have no room either. */
function fitted(stacks: StackStatus[]): StackStatus[] {
  if (JSON.stringify(stacks).length <= MOST_CHARS && pack(stacks).length <= MOST_PACKED_BYTES) return stacks;
  const brief = (change: PlannedChange): PlannedChange => ({ ...change, attributes: [] });
  return stacks.map(({ path, directory, state, ran, reasons, hold, plan }) => ({
    ...{ path, directory, state, ran },
    reasons: reasons.slice(0, 3).map((reason) => shorten(reason, 300)),
    hold: hold && { objections: hold.objections.slice(0, 10) },
    plan: plan && {
      counts: plan.counts,
      outputs: plan.outputs,
      changes: plan.changes.slice(0, CHANGES_IN_BRIEF).map(brief),
      omitted: (plan.omitted ?? 0) + Math.max(0, plan.changes.length - CHANGES_IN_BRIEF),
    },
  }));
}
