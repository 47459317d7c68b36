/**
 * Packs a pull request for a worker. The daemon moves only git objects: it checks none of the pull request's files out,
 * so their links, attributes and `.gitmodules` have no effect here.
 */
import { existsSync } from "node:fs";
import { copyFile, mkdir, rm, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { create } from "tar";
import { ifMissing, UserError, unlessBug } from "../../base/errors.ts";
import { hookPaths } from "../../fleet/hook-paths.ts";
import type { MergeGroup, PullRequest } from "../../forge/forge.ts";
import { typeOnDisk } from "../../git/disk.ts";
import { findCommit } from "../../git/repository.ts";
import { type GitPlace, git, nestedPlace, tryGit } from "../../git/run.ts";
import { submodulesAt, submodulesInIndex } from "../../git/submodules.ts";
import type { Clone } from "../daemon/clone.ts";
import { AS_HOLDFAST } from "./committer.ts";
import { Unplannable } from "./failures.ts";
import { type Site, untrackedFiles } from "./scratch-copy.ts";
import { type Pack, type Source, STATE_FOLDER, UNTRACKED_FOLDER } from "./worker/messages.ts";

export interface PackedSource {
  source: Source;
  /** Adds these local states, named from the repository's top, and gives an archive of all that is packed. */
  archiveWith(states: string[]): Promise<Buffer>;
  /** The absolute paths of the clone's untracked files that have been packed. */
  copied: ReadonlySet<string>;
}

/** `untracked` are pathspecs, from the top of the repository. */
export async function withPackedSource<Result>(
  { base, clone, directory }: Site,
  pull: PullRequest | MergeGroup,
  { untracked, maxBytes }: { untracked: string[]; maxBytes: number },
  work: (packed: PackedSource) => Promise<Result>,
): Promise<Result> {
  const scratch = join(directory, "packing");
  await rm(scratch, { recursive: true, force: true });
  const packer = new Packer(scratch, clone);
  await mkdir(packer.contents, { recursive: true });
  try {
    const { repo } = base;
    const store = await packer.storeFor(repo);
    const head = await fetchHead(store, clone, pull);
    const standIns = await withoutHistory(store, base.head.id, head);
    const pack = await packer.pack(repo, store, [standIns.base, standIns.head], { shallow: false });
    await packer.copy(repo, await untrackedFiles(repo, untracked), UNTRACKED_FOLDER);
    const place = { top: repo.top, prefix: repo.prefix, origin: clone.url, branch: pull.base, revision: head };
    return await work({
      source: { ...place, ...standIns, pack, trusted: hookPaths(base) },
      async archiveWith(states) {
        await packer.copy(repo, states, STATE_FOLDER);
        return packer.archive(maxBytes);
      },
      copied: packer.copied,
    });
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}

async function fetchHead(store: GitPlace, clone: Clone, { number, head }: PullRequest | MergeGroup): Promise<string> {
  await clone.reach(store, ["fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--", clone.url, head.ref]);
  // The commit that the forge named is the one that gets the status, whatever the ref has become since.
  const commit = await findCommit(store, head.commit);
  if (!commit) throw new UserError(`${head.ref} does not have the head of #${number} yet`);
  return commit.id;
}

/** Commits that merge as these two do, so that a worker needs no history. */
async function withoutHistory(store: GitPlace, base: string, head: string): Promise<{ base: string; head: string }> {
  const copyOf = async (commit: string, name: string, parents: string[] = []): Promise<string> => {
    const flags = ["--no-gpg-sign", "-m", `${name} ${commit}`, ...parents.flatMap((parent) => ["-p", parent])];
    return (await git(store, ["commit-tree", ...flags, `${commit}^{tree}`], { env: AS_HOLDFAST })).trim();
  };
  const common = (await tryGit(store, ["merge-base", "--all", base, head])).stdout.toString().match(/\w+/g) ?? [];
  const parents = await Promise.all(common.map((commit) => copyOf(commit, "merge base")));
  return { base: await copyOf(base, "base", parents), head: await copyOf(head, "head", parents) };
}

class Packer {
  /** The directory that becomes the archive. */
  readonly contents: string;
  readonly copied = new Set<string>();
  readonly #scratch: string;
  readonly #clone: Clone;
  #made = 0;

  constructor(scratch: string, clone: Clone) {
    this.contents = join(scratch, "contents");
    this.#scratch = scratch;
    this.#clone = clone;
  }

  /** A bare repository with the objects of `checkout`, to fetch into. */
  async storeFor(checkout: GitPlace): Promise<GitPlace> {
    const top = join(this.#scratch, `store-${this.#made++}`);
    await git(checkout, ["clone", "--quiet", "--bare", "--shared", "--", checkout.top, top]);
    return { top, env: { ...nestedPlace(checkout, top).env, GIT_DIR: top } };
  }

  async pack(checkout: GitPlace, store: GitPlace, commits: string[], how: { shallow: boolean }): Promise<Pack> {
    const shallow = how.shallow ? commits : [];
    const input = [...shallow.map((commit) => `--shallow ${commit}`), ...commits, ""].join("\n");
    const { code, stdout, stderr } = await tryGit(store, ["pack-objects", "--quiet", "--revs", "--stdout"], { input });
    if (code !== 0) throw new UserError(`git pack-objects failed: ${stderr.trim()}`);
    const file = `${this.#made++}.pack`;
    await writeFile(join(this.contents, file), stdout);
    const objectFormat = (await git(store, ["rev-parse", "--show-object-format"])).trim();
    return { file, objectFormat, shallow, submodules: await this.#packSubmodules(checkout, store, commits) };
  }

  /** Only regular files: a link may lead out of the clone. */
  async copy(checkout: GitPlace, names: string[], folder: string): Promise<void> {
    await mkdir(join(this.contents, folder), { recursive: true });
    for (const name of names.filter((one) => typeOnDisk(join(checkout.top, one)) === "file")) {
      const copy = join(this.contents, folder, name);
      await mkdir(dirname(copy), { recursive: true });
      await copyFile(join(checkout.top, name), copy).catch(ifMissing);
      this.copied.add(join(checkout.top, name));
    }
  }

  async archive(maxBytes: number): Promise<Buffer> {
    const chunks: Buffer[] = [];
    let size = 0;
    for await (const chunk of create({ cwd: this.contents, gzip: { level: 1 }, portable: true }, ["."])) {
      size += chunk.length;
      if (size > maxBytes)
        throw new Unplannable(
          `its files are larger than the ${maxBytes / 2 ** 20} MiB, compressed, that a plan is sent`,
        );
      chunks.push(chunk);
    }
    return Buffer.concat(chunks);
  }

  /** Only those that the base has, from the address that it has: the daemon's credentials fetch no other repository. */
  async #packSubmodules(checkout: GitPlace, store: GitPlace, commits: string[]): Promise<Pack["submodules"]> {
    const paths = [...(await submodulesInIndex(checkout)).keys()].filter((path) =>
      existsSync(join(checkout.top, path, ".git")),
    );
    if (paths.length === 0) return {};
    const links = await Promise.all(commits.map((commit) => submodulesAt(store, commit, paths)));
    const packs: [string, Pack][] = [];
    for (const path of paths) {
      const inner = nestedPlace(checkout, join(checkout.top, path));
      const innerStore = await this.storeFor(inner);
      const found = await this.#fetchFor(inner, innerStore, new Set(links.flatMap((link) => link.get(path) ?? [])));
      if (found.length > 0) packs.push([path, await this.pack(inner, innerStore, found, { shallow: true })]);
    }
    return Object.fromEntries(packs);
  }

  /** Gives those of the commits that could be had. */
  async #fetchFor(checkout: GitPlace, store: GitPlace, commits: Set<string>): Promise<string[]> {
    const url = (await git(checkout, ["config", "remote.origin.url"])).trim();
    const found: string[] = [];
    for (const commit of commits) {
      const fetch = ["fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--", url, commit];
      if (!(await findCommit(store, commit))) await this.#clone.reach(store, fetch).catch(unlessBug);
      if (await findCommit(store, commit)) found.push(commit);
    }
    return found;
  }
}
