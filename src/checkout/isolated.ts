/**
 * A checkout of one commit beside the usual one. Local state, kubeconfigs and var files have one home, which is the usual
 * checkout: they are linked in, and what a run writes is moved back.
 */
import { existsSync } from "node:fs";
import { lstat, mkdir, readdir, readFile, rename, rm, symlink, writeFile } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { ifMissing } from "../base/errors.ts";
import { UNSAVED_STATE } from "../engine/formats/state-files.ts";
import { COPY_MANIFEST, installedFiles } from "../engine/terragrunt/copies.ts";
import { ENGINE_DIRECTORIES } from "../git/directory-tree.ts";
import { openRepository, type Repository } from "../git/repository.ts";
import { type GitPlace, git, gitPaths, nestedPlace, tryGit } from "../git/run.ts";
import { STATE_FILES } from "./local-state.ts";

/** In the checkout's git directory: the links that were made, so that one which a run deletes can be missed. */
const LINKS = "holdfast-links";

export async function createIsolated(usual: Repository, commit: string, top: string): Promise<Repository> {
  const place = nestedPlace(usual, top);
  await git(usual, ["worktree", "add", "--quiet", "--no-checkout", "--detach", place.top, commit]);
  await mkdir(join(place.top, usual.prefix), { recursive: true });
  const repo = await openRepository(join(place.top, usual.prefix), place.env);
  // git-crypt looks for its keys in the work tree's own git directory.
  const keys = join(usual.gitDir, "git-crypt");
  if (existsSync(keys)) await symlink(keys, join(repo.gitDir, "git-crypt"));
  await git(repo, ["reset", "--quiet", "--hard"]);

  // A state file that git tracks has been written to since it was committed.
  const states = await listFiles(usual, "--cached", "--others", "--exclude=.terra*/", "--", ...STATE_FILES);
  const present = states.filter((file) => existsSync(join(usual.top, file)));
  for (const file of present) await rm(join(repo.top, file), { force: true });
  const links: string[] = [];
  // Each checkout generates its own copies of a stack file's units, so the directories of those must be real.
  const generated = await generatedFiles(usual);
  for (const file of generated) await mkdir(dirname(join(repo.top, file)), { recursive: true });
  for (const path of [...(await listFiles(usual, "--others", "--directory")), ...present])
    links.push(...(await link(usual.top, repo.top, path, generated)));
  await writeFile(join(repo.gitDir, LINKS), JSON.stringify(links.filter((path) => !path.includes(".tfstate"))));
  return repo;
}

/** Moves what runs have written there into the usual checkout: `all` of it, or only `state`. Then deletes `top`. */
export async function removeIsolated(usual: Repository, top: string, keep: "all" | "state"): Promise<void> {
  const place = nestedPlace(usual, top);
  const only = keep === "state" ? ["--", ...STATE_FILES] : [];
  // Where its creation was cut short, nothing has run in it.
  const made = existsSync(join(top, ".git"));
  if (made && keep === "all") await repeatDeletions(place, usual);
  const written = made ? await listFiles(place, "--others", ...only) : [];
  const generated = made && keep === "all" ? await generatedFiles(place) : undefined;
  for (const file of written) {
    const kept = generated?.has(file) ? undefined : usualPathOf(file);
    if (kept === undefined || !(await lstat(join(place.top, file))).isFile()) continue;
    await mkdir(dirname(join(usual.top, kept)), { recursive: true });
    await rename(join(place.top, file), join(usual.top, kept));
  }
  await rm(top, { recursive: true, force: true });
  await tryGit(usual, ["worktree", "remove", "--force", place.top]);
}

/** A hook that removes a marker file removes only the link to it. */
async function repeatDeletions(place: GitPlace, usual: Repository): Promise<void> {
  const list = join((await git(place, ["rev-parse", "--absolute-git-dir"])).trim(), LINKS);
  for (const path of JSON.parse((await readFile(list, "utf8").catch(ifMissing)) ?? "[]") as string[]) {
    const [inSpare, inUsual] = await Promise.all(
      [place, usual].map(({ top }) => lstat(join(top, path)).catch(ifMissing)),
    );
    if (!inSpare && inUsual?.isFile()) await rm(join(usual.top, path));
  }
  // If the checkout's removal is cut short, all its links will be missing.
  await rm(list, { force: true });
}

/** Where a file belongs in the usual checkout. Of an engine's own directories, only an unsaved state is worth keeping. */
function usualPathOf(file: string): string | undefined {
  const parts = file.split("/");
  const cache = parts.findIndex((part) => ENGINE_DIRECTORIES.includes(part));
  if (cache < 0) return file;
  return parts.at(-1) === UNSAVED_STATE ? join(...parts.slice(0, cache), UNSAVED_STATE) : undefined;
}

/** What Holdfast has generated from stack files, named from the checkout's top. */
export async function generatedFiles(place: GitPlace): Promise<Set<string>> {
  const manifests = await listFiles(
    place,
    "--others",
    ...ENGINE_DIRECTORIES.map((name) => `--exclude=${name}/`),
    "--",
    `*/${COPY_MANIFEST}`,
  );
  return new Set(
    manifests.map(dirname).flatMap((copy) => installedFiles(join(place.top, copy)).map((name) => join(copy, name))),
  );
}

async function listFiles(place: GitPlace, ...args: string[]): Promise<string[]> {
  return (await gitPaths(place, ["ls-files", "-z", ...args])).map((path) => path.replace(/\/$/, ""));
}

/** Gives the paths of the links that it has made. */
async function link(from: string, to: string, path: string, generated: Set<string>): Promise<string[]> {
  if (ENGINE_DIRECTORIES.includes(basename(path)) || generated.has(path)) return [];
  const [source, target] = [join(from, path), join(to, path)];
  const there = await lstat(target).catch(ifMissing);
  if (!there) {
    await mkdir(dirname(target), { recursive: true });
    await symlink(source, target);
    return [path];
  }
  const links: string[] = [];
  if (there.isDirectory() && (await lstat(source)).isDirectory()) {
    for (const name of await readdir(source)) links.push(...(await link(from, to, join(path, name), generated)));
  }
  return links;
}
