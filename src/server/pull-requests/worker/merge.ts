/** Lays out the result of merging a pull request, from the archive that the daemon has packed. */
import { existsSync } from "node:fs";
import { cp, mkdir, readdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { extract } from "tar";
import { UserError } from "../../../base/errors.ts";
import { placesAfterMove } from "../../../checkout/cached-state.ts";
import { typeOnDisk } from "../../../git/disk.ts";
import { findCommit } from "../../../git/repository.ts";
import { type GitPlace, git, gitPaths, nestedPlace, tryGit } from "../../../git/run.ts";
import { submodulesInIndex } from "../../../git/submodules.ts";
import { AS_HOLDFAST } from "../committer.ts";
import { type Pack, type Source, STATE_FOLDER, UNTRACKED_FOLDER } from "./messages.ts";

/** `place` gets the merged files. `unpacked` is an unused path for the archive's own. */
export async function layOutMerge(place: GitPlace, source: Source, archive: Buffer, unpacked: string): Promise<void> {
  const { pack, origin, base, trusted } = source;
  await mkdir(unpacked);
  await pipeline(Readable.from([archive]), extract({ cwd: unpacked, strict: true, preserveOwner: false }));
  await createRepository(place, pack, unpacked);
  await git(place, ["remote", "add", "--", "origin", origin]);
  await git(place, ["checkout", "--quiet", "--detach", base]);
  await merge(place, source);
  await checkOutSubmodules(place, pack, unpacked);
  if (trusted.length > 0)
    await git(place, ["--literal-pathspecs", "restore", `--source=${base}`, "--worktree", "--", ...trusted]);
  // As in the daemon's clone, a commit replaces an untracked file, and never a state.
  await cp(join(unpacked, UNTRACKED_FOLDER), place.top, { recursive: true, force: false });
  const states = join(unpacked, STATE_FOLDER);
  const files = (await readdir(states, { recursive: true })).filter(
    (name) => typeOnDisk(join(states, name)) === "file",
  );
  for (const [file, to] of await placesAfterMove(place, files, { from: source.top, to: place.top })) {
    await cp(join(states, file), join(place.top, to));
  }
}

/** The files that the merge changes, and that were laid out as the base has them. */
export async function takenFromBase(place: GitPlace, { base, trusted }: Source): Promise<string[]> {
  if (trusted.length === 0) return [];
  const diff = ["--literal-pathspecs", "diff", "--name-only", "--no-renames", "-z", base, "HEAD", "--", ...trusted];
  return gitPaths(place, diff);
}

async function createRepository(place: GitPlace, pack: Pack, unpacked: string): Promise<void> {
  await mkdir(place.top, { recursive: true });
  await git(place, ["init", "--quiet", "--template=", `--object-format=${pack.objectFormat}`]);
  await git(place, ["index-pack", "--stdin"], { input: await readFile(join(unpacked, pack.file)) });
  if (pack.shallow.length > 0) await writeFile(join(place.top, ".git", "shallow"), `${pack.shallow.join("\n")}\n`);
}

async function merge(place: GitPlace, { head, branch }: Source): Promise<void> {
  const flags = ["--quiet", "--no-edit", "--no-gpg-sign", "--no-verify", "--no-ff"];
  const { code, stderr } = await tryGit(place, ["merge", ...flags, head], { env: AS_HOLDFAST });
  if (code === 0) return;
  const conflicts = (await git(place, ["diff", "--name-only", "--diff-filter=U"])).trim();
  throw new UserError(`it does not merge into ${branch}:\n${conflicts || stderr.trim()}`);
}

/** One that the daemon has not packed is fetched with the plan's own credentials. If that fails, so do its readers. */
async function checkOutSubmodules(place: GitPlace, { submodules }: Pack, unpacked: string): Promise<void> {
  for (const [path, commit] of await submodulesInIndex(place)) {
    const pack = Object.hasOwn(submodules, path) ? submodules[path] : undefined;
    const inner = nestedPlace(place, join(place.top, path));
    if (pack?.shallow.includes(commit)) {
      await createRepository(inner, pack, unpacked);
      await git(inner, ["checkout", "--quiet", "--detach", commit]);
      await checkOutSubmodules(inner, pack, unpacked);
    } else await fetchSubmodule(place, path, inner, commit);
  }
}

async function fetchSubmodule(place: GitPlace, path: string, inner: GitPlace, commit: string): Promise<void> {
  const update = ["--literal-pathspecs", "submodule", "--quiet", "update", "--init", "--recursive", "--", path];
  await tryGit(place, update, { unattended: true });
  // Git leaves an empty work tree where it could clone, and not check out. An engine would take that for an empty module.
  if (existsSync(join(inner.top, ".git")) && (await findCommit(inner, "HEAD"))?.id !== commit)
    throw new UserError(`the submodule ${path} has no commit ${commit}`);
}
