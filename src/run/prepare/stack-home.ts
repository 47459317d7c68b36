/** Holdfast's own directory for a stack on this disk. */
import { existsSync, readdirSync } from "node:fs";
import { mkdir, readdir, rm } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { digest } from "../../base/digest.ts";
import { UserError } from "../../base/errors.ts";
import { type FileLock, lockFile } from "../../base/file-lock.ts";
import { sharedByKey } from "../../base/shared.ts";
import { splitId } from "../../fleet/stack-id.ts";
import { engineAlive } from "../changes.ts";
import type { RunContext } from "../context.ts";

/** Long enough to take over a lock whose holder is dead. */
const GLANCE_MS = 200;
const SILENT_WAIT_MS = 1000;
/** Long enough for the lock of a Holdfast in a lost container to lapse. */
const SHORTEST_WAIT_MS = 20_000;
const IN_USE = "another Holdfast is using this stack's directory";

const shareLock = sharedByKey<FileLock>((lock) => lock.release());
/** The locks that runs of this process hold. Those end in their own time, so nobody gives up waiting for one. */
const heldHere = new Set<string>();

export interface StackHome {
  /** Lasts from run to run. */
  directory: string;
  /** The same for all deployments of one directory. */
  common: string;
  /** For this run's plans and raw output, and gone after it. */
  scratch: string;
  close(): Promise<void>;
}

/**
 * Engine data is kept by the stack's id. The lock is by its directory, since the engine writes there too: the lock
 * file, `.terragrunt-cache` and `errored.tfstate`. Deployments in one process share it, unless they write more.
 */
export async function openStackHome(context: RunContext): Promise<StackHome> {
  const { id, stack } = context.request;
  const directory = homeOf(context, stack.path);
  const scratch = join(directory, "runs", id);
  const common = homeOf(context, stack.directory);
  await mkdir(common, { recursive: true, mode: 0o700 });
  const take = (): Promise<FileLock> => waitForLock(context, join(common, "in-use"));
  const shares = stack.deployment !== undefined && !stack.writesInPlace;
  const lock = await (shares ? shareLock(`${common}\0${context.root}`, take) : take());
  const close = (): Promise<void> => rm(scratch, { recursive: true, force: true }).finally(() => lock.release());
  try {
    await mkdir(scratch, { recursive: true, mode: 0o700 });
    await removeLeftovers(context, dirname(scratch));
    return { directory, common, scratch, close };
  } catch (error) {
    await close();
    throw error;
  }
}

/** Whether a run, of this Holdfast or another, has a stack's directory. */
export async function isInUse(context: RunContext, directory: string): Promise<boolean> {
  const lock = await lockFile(join(homeOf(context, directory), "in-use"), context.signal, GLANCE_MS);
  await lock?.release();
  return lock === undefined;
}

/**
 * Removes the plans and raw output that killed runs have left, whichever stack they were of. The output of a command
 * that the next sync has yet to collect stays, and so does all of a run whose engine is still at work.
 */
export async function sweepStackHomes(place: Pick<RunContext, "home" | "ledger">, ids: string[]): Promise<void> {
  const sweep = async (id: string, runs: string): Promise<void> => {
    const common = homeOf(place, splitId(id).directory);
    const lock = await lockFile(join(common, "in-use"), new AbortController().signal, GLANCE_MS);
    if (!lock) return;
    try {
      const record = await place.ledger.stack(id);
      const { run: uncollected, step } = record.journal ?? {};
      for (const run of await readdir(runs)) {
        if (run !== uncollected) await rm(join(runs, run), { recursive: true, force: true });
        else if (!engineAlive(record)) await removeAllBut(join(runs, run), `${basename(step?.files ?? "")}.`);
      }
    } finally {
      await lock.release();
    }
  };
  const all = ids.map((id) => [id, join(homeOf(place, id), "runs")] as const);
  const used = all.filter(([, runs]) => existsSync(runs) && readdirSync(runs).length > 0);
  await Promise.all(used.map(([id, runs]) => sweep(id, runs)));
}

async function removeAllBut(directory: string, prefix: string): Promise<void> {
  for (const name of await readdir(directory))
    if (!name.startsWith(prefix)) await rm(join(directory, name), { recursive: true, force: true });
}

function homeOf({ home }: Pick<RunContext, "home">, name: string): string {
  return join(home, "stacks", `${basename(name).slice(0, 40)}-${digest(name).slice(0, 10)}`);
}

async function waitForLock({ request, signal, log }: RunContext, path: string): Promise<FileLock> {
  let lock = await lockFile(path, signal, SILENT_WAIT_MS);
  if (!lock && !signal.aborted) {
    log.enter("waiting", heldHere.has(path) ? "another deployment is using this directory" : IN_USE);
    do lock = await lockFile(path, signal, Math.max(request.settings.lockTimeout, SHORTEST_WAIT_MS));
    while (!lock && !signal.aborted && heldHere.has(path));
  }
  if (!lock) throw new UserError(signal.aborted ? "not started: interrupted" : IN_USE);
  heldHere.add(path);
  return {
    release() {
      heldHere.delete(path);
      return lock.release();
    },
  };
}

/** Removes the plans and raw logs of dead runs, but for one that the next sync has yet to collect. */
async function removeLeftovers({ request, ledger }: RunContext, runs: string): Promise<void> {
  const others = (await readdir(runs)).filter((run) => run !== request.id);
  const uncollected = others.length > 0 ? (await ledger.stack(request.stack.path)).journal?.run : undefined;
  for (const run of others) if (run !== uncollected) await rm(join(runs, run), { recursive: true, force: true });
}
