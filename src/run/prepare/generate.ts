/** Generates a unit of a terragrunt.stack.hcl before it runs, and the units whose outputs Terragrunt will read for it. */
import { existsSync, lstatSync } from "node:fs";
import { rm } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { UserError } from "../../base/errors.ts";
import { lockFile } from "../../base/file-lock.ts";
import { type CopiedFile, installCopy, isCurrent, sourceHash } from "../../engine/terragrunt/copies.ts";
import { withGenerated } from "../../engine/terragrunt/stack-generate.ts";
import { chooseTerragrunt } from "../../fleet/programs.ts";
import type { GeneratedCopy, Generation } from "../../fleet/stack.ts";
import { fetchedDirectory, sourceMoved } from "../../fleet/terragrunt/stacks/remote.ts";
import { isWithin } from "../../git/tree.ts";
import type { RunContext } from "../context.ts";
import { needsTheClone } from "../outcome.ts";
import { isInUse } from "./stack-home.ts";

/** The stack's own unit is generated for each run, as `terragrunt stack run` does, since its values may come from a command. */
export async function generateUnits(context: RunContext, scratch: string): Promise<void> {
  const { root, request, env, signal, log } = context;
  const { path: terragrunt } = await chooseTerragrunt({ ...request, root, env });
  const at = (name: string): string => resolve(root, name);
  for (const generation of request.stack.generation ?? []) {
    const isOwn = ({ directory }: GeneratedCopy): boolean => isWithin(at(directory), at(request.stack.directory));
    const due = generation.copies.filter((copy) => isOwn(copy) || !isCurrent(at(copy.directory), copy.key));
    if (due.length === 0) continue;
    log.enter("init", `generating from ${generation.stackFile}`);
    const options = {
      terragrunt,
      stackFile: at(generation.stackFile),
      blocks: due.map(({ block }) => block),
      places: generation.places.map(at),
      timeout: request.settings.timeouts.init,
    };
    await withGenerated({ ...options, scratch, env, signal }, async (generated) => {
      for (const copy of due) {
        const files = generated(at(copy.directory));
        if (!files)
          throw new UserError(`terragrunt stack generate made no ${copy.directory} from ${generation.stackFile}`);
        if (isOwn(copy)) await refuseMovedSource(context, copy, files);
        await install(context, generation, copy, files);
      }
    });
  }
}

/** The order of the fleet was taken from the files that were fetched, so a run must not go by others. */
async function refuseMovedSource(
  { readFleet }: RunContext,
  { directory, remote }: GeneratedCopy,
  files: Map<string, CopiedFile>,
): Promise<void> {
  if (!remote || remote.fetched === sourceHash(new Map([...files].map(([name, { content }]) => [name, content]))))
    return;
  const tree = (await readFleet?.())?.tree;
  const kept = tree && fetchedDirectory(tree, remote.key);
  if (kept) await rm(kept, { recursive: true, force: true });
  throw new UserError(sourceMoved(directory), {
    hint: "Sync again, which fetches it anew. The daemon does so by itself.",
  });
}

/**
 * A unit that is running keeps its files. One that starts meanwhile comes here before its engine does, and waits for
 * the same lock.
 */
async function install(
  context: RunContext,
  { stackFile }: Generation,
  copy: GeneratedCopy,
  files: Map<string, CopiedFile>,
): Promise<void> {
  const { root, home, request, signal } = context;
  const directory = resolve(root, copy.directory);
  refuseLinks(context, directory, dirname(resolve(root, stackFile)));
  const lock = await lockFile(join(home, "generating"), signal);
  if (!lock) throw new UserError("not started: interrupted");
  try {
    const isOthers = copy.directory !== request.stack.directory && existsSync(join(directory, "terragrunt.hcl"));
    if (!isOthers || !(await isInUse(context, copy.directory))) await installCopy(directory, copy.key, files);
  } finally {
    await lock.release();
  }
}

/** In a second checkout, a directory that git does not track is a link to the usual one's, where others may be running. */
function refuseLinks({ spare }: RunContext, copy: string, top: string): void {
  for (let path = copy; path.length > top.length; path = dirname(path)) {
    if (!lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink()) continue;
    if (spare) throw needsTheClone("its unit was generated there by hand");
    throw new UserError(`${path} is a symlink, so no unit is generated in it`, {
      hint: "If it leads to what `terragrunt stack generate` has made, and that holds no state, delete that.",
    });
  }
}
