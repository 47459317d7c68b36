/**
 * The daemon runs stacks in a clone, which starts with a copy of the checkout's local state. A note in the checkout says
 * where that state has gone, so that nothing is planned or applied from the copy that stays behind.
 */
import { existsSync } from "node:fs";
import { access, constants, cp, mkdir, readFile, realpath, rename, rm, writeFile } from "node:fs/promises";
import { dirname, isAbsolute, join, resolve } from "node:path";
import { z } from "zod";
import { ifMissing, isExpected, UserError, unlessBug } from "../base/errors.ts";
import { parseJson } from "../base/json.ts";
import { shellCommand } from "../base/words.ts";
import { loadBase } from "../fleet/affected.ts";
import type { Fleet, Stack } from "../fleet/stack.ts";
import { openRepository, type Repository, seenFrom } from "../git/repository.ts";
import { gitPaths, nestedPlace } from "../git/run.ts";
import { isWithin } from "../git/tree.ts";
import { workTree } from "../git/work-tree.ts";
import { placesAfterMove } from "./cached-state.ts";
import { homeOf } from "./home.ts";
import { statePathspecs, untrackedState } from "./local-state.ts";

export const HANDED_OVER = "this stack's local state has moved to the daemon's clone, and a run here would fork it";
const NOTE = "handover.json";
/** An encrypted state has these in the clear too. */
const versionSchema = z.object({ lineage: z.string(), serial: z.number() });

export interface Handover {
  /** The top of the checkout, and of the daemon's clone. */
  checkout: string;
  clone: string;
  /** The fleet's root within either. Empty at the top. */
  prefix: string;
}

/**
 * Copies the state to a new clone, where the first pass would otherwise create everything a second time. State that is
 * there already stays. It refuses a copy that an earlier clone may have outdated, or that no note could tell of.
 */
export async function adoptLocalState(handover: Handover, env: NodeJS.ProcessEnv): Promise<void> {
  const repo = await checkoutOf(handover, env);
  if (!repo) return;
  const note = join(homeOf(repo), NOTE);
  const earlier = await readNote(note);
  const named = await namedStates(repo);
  const files = await untrackedState(repo, named);
  const stranded =
    earlier && existsSync(join(earlier.clone, ".git"))
      ? await untrackedState(nestedPlace(repo, earlier.clone), named)
      : [];
  if (earlier && files.length + stranded.length > 0) {
    throw new UserError(`the local state of ${repo.top} went to an earlier daemon's clone, ${earlier.clone}`, {
      hint: `Give --data the directory that holds that clone. ${wayBack(earlier)}`,
    });
  }
  if (files.length > 0 && !(await isWritable(repo))) {
    throw new UserError(`${repo.top} has local state, and is read-only, so it cannot be told that the state moves`, {
      hint: `Move its *.tfstate files to ${handover.clone}.`,
    });
  }
  for (const [file, place] of await placesAfterMove(repo, files, { from: repo.top, to: handover.clone })) {
    await cp(join(repo.top, file), join(handover.clone, place), { force: false, dereference: true });
  }
}

/** For a clone that exists. Each start notes it again, since the data directory may have moved. */
export async function noteHandover(handover: Handover, env: NodeJS.ProcessEnv): Promise<void> {
  const repo = await checkoutOf(handover, env);
  if (!repo || !(await isWritable(repo))) return;
  const note = join(homeOf(repo), NOTE);
  await mkdir(dirname(note), { recursive: true });
  await writeFile(`${note}.new`, JSON.stringify({ ...handover, checkout: repo.top }));
  await rename(`${note}.new`, note);
}

/** `file` is where a `local` backend keeps a stack's state, as it is configured. `home` is the fleet's. */
export async function refuseIfHandedOver(home: string, file: string): Promise<void> {
  const handover = await readNote(join(home, NOTE));
  // A state outside the checkout is the same file for both.
  if (!handover || (isAbsolute(file) && !isWithin(handover.checkout, file))) return;
  const there = shellCommand("holdfast", "-C", join(handover.clone, handover.prefix));
  throw new UserError(HANDED_OVER, {
    hint: `Use the dashboard, or \`${there} …\`. ${wayBack(handover)}`,
  });
}

/** The git directory of the clone that a daemon has made of this checkout, if it is still there. */
export async function daemonGitDir(repo: Repository): Promise<string | undefined> {
  const clone = (await readNote(join(homeOf(repo), NOTE)))?.clone;
  return clone !== undefined && existsSync(join(clone, ".git")) ? join(clone, ".git") : undefined;
}

/** The clone that has this checkout's state. */
export async function handedTo(repo: Repository): Promise<string> {
  const note = join(homeOf(repo), NOTE);
  const clone = (await readNote(note))?.clone;
  if (clone === undefined) throw new UserError(`no daemon has taken the local state of ${repo.root}`);
  if (existsSync(join(clone, ".git"))) return clone;
  throw new UserError(`the daemon's clone is no longer at ${clone}`, {
    hint: `If it has moved, start the daemon once with the new --data. To go on from the old state here, delete ${note}.`,
  });
}

/**
 * Copies the state of `clone` to where the checkout's engines look for it. The clone is then moved to `aside`, so that no
 * daemon goes on from it. Gives the files that have changed.
 */
export async function returnLocalState(
  repo: Repository,
  { clone, aside, pathspecs }: { clone: string; aside: string; pathspecs: string[] },
): Promise<string[]> {
  const place = nestedPlace(repo, clone);
  const flags = ["-z", "--cached", "--others", "--exclude=.terraform/"];
  const files = await gitPaths(place, ["ls-files", ...flags, "--", ...pathspecs]);
  const copies: [from: string, to: string][] = [];
  for (const [file, here] of await placesAfterMove(place, files, { from: clone, to: repo.top })) {
    const [from, to] = [join(clone, file), join(repo.top, here)];
    const [theirs, ours] = await Promise.all([from, to].map((path) => readFile(path, "utf8").catch(ifMissing)));
    if (theirs === undefined || theirs === ours) continue;
    if (supersedes(theirs, ours)) copies.push([from, to]);
    // The clone also has copies of what other fleets of the repository have gone on with here.
    else if (isWithin(repo.root, to)) {
      throw new UserError(`${to} has changed since the daemon took it`, {
        hint: `Compare it with ${from}, and delete the one that you do not want.`,
      });
    }
  }
  for (const [from, to] of copies) await cp(from, to, { dereference: true });
  await rename(clone, aside);
  await rm(join(homeOf(repo), NOTE));
  return copies.map(([, to]) => to);
}

/** The pathspecs of the fleet's states. */
async function namedStates(repo: Repository): Promise<string[]> {
  const found = await fleetOf(repo);
  return found ? statePathspecs(found.place, found.fleet) : [];
}

/** The stacks that keep a state in the checkout: in their directory, or where their backend block says. */
export async function stacksWithState(repo: Repository): Promise<string[]> {
  const found = await fleetOf(repo);
  if (!found) return [];
  const { place, fleet } = found;
  const files = (await untrackedState(repo, statePathspecs(place, fleet))).map((file) => join(repo.top, file));
  const hasState = ({ directory, localBackend }: Stack): boolean => {
    const own = resolve(place.root, directory, localBackend?.path ?? ".");
    return files.some((file) => isWithin(own, file));
  };
  return fleet.stacks.filter(hasState).map(({ path }) => path);
}

/** `undefined` for a fleet that cannot be read. The daemon will say what is wrong with it. */
async function fleetOf(repo: Repository): Promise<{ place: Repository; fleet: Fleet } | undefined> {
  const place = seenFrom(repo, join(repo.top, repo.prefix));
  try {
    return { place, fleet: loadBase(await workTree(place), repo.env) };
  } catch (error) {
    if (isExpected(error)) return undefined;
    throw error;
  }
}

function supersedes(theirs: string, ours = ""): boolean {
  const [next, last] = [theirs, ours].map((text) => versionSchema.safeParse(parseJson(text)).data);
  return !last || (next?.lineage === last.lineage && next.serial > last.serial);
}

function wayBack({ checkout, prefix }: Handover): string {
  const command = shellCommand("holdfast", "-C", join(checkout, prefix), "serve", "--hand-back");
  return `To take the state back, stop the daemon and run \`${command}\`.`;
}

async function readNote(note: string): Promise<Handover | undefined> {
  const text = await readFile(note, "utf8").catch(ifMissing);
  return text === undefined ? undefined : JSON.parse(text);
}

/**
 * A bare repository has no state to give, nor has the clone itself. A path that is no repository is reported as a remote
 * out of reach.
 */
export async function checkoutOf(
  { checkout, clone, prefix }: Handover,
  env: NodeJS.ProcessEnv,
): Promise<Repository | undefined> {
  const repo = existsSync(checkout) ? await openRepository(checkout, env).catch(unlessBug) : undefined;
  const isTheClone = repo?.top === (await realpath(clone).catch(ifMissing));
  return repo && !repo.bare && !isTheClone ? { ...repo, prefix } : undefined;
}

function isWritable({ gitDir }: Repository): Promise<boolean> {
  return access(gitDir, constants.W_OK).then(
    () => true,
    () => false,
  );
}
