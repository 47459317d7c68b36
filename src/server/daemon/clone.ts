import { existsSync } from "node:fs";
import { mkdir, rename, rm } from "node:fs/promises";
import { join } from "node:path";
import { withDeadline } from "../../base/deadline.ts";
import { messageOf, UserError } from "../../base/errors.ts";
import type { ChangedFile } from "../../checkout/footprints.ts";
import { adoptLocalState, type Handover, noteHandover } from "../../checkout/handover.ts";
import { keepingLocalState } from "../../checkout/local-state.ts";
import { type Commit, findCommit } from "../../git/repository.ts";
import { type GitPlace, git, nestedPlace, tryGit } from "../../git/run.ts";
import type { ServeOptions } from "../options.ts";
import { partLedgers } from "./ledger-handover.ts";
import type { Remote } from "./remote.ts";

/** Written before the files change, so that a checkout that was cut short is finished and not half undone. */
const IN_FORCE = "refs/holdfast/in-force";
const TRANSFER_MS = 15 * 60_000;

interface MoveOptions {
  /** Which of the files that differ must stay as they are. Without it, whatever runs have overwritten is restored too. */
  keep?: ((file: ChangedFile) => boolean) | undefined;
  onBegin?(): void;
}

type Source = Pick<ServeOptions, "remote" | "branch" | "path">;

type TrackedChange = ChangedFile & { submodule: boolean };

/** The daemon's own clone. Only `moveTo` touches its files. */
export class Clone {
  readonly place: GitPlace;
  readonly #remote: Remote;
  readonly #signal: AbortSignal;
  readonly #handover: Handover | undefined;
  #branch: string | undefined;

  constructor(place: GitPlace, { remote, branch, path }: Source, signal: AbortSignal) {
    const { checkout } = remote;
    this.place = nestedPlace(place, place.top);
    this.#handover =
      checkout === undefined ? undefined : { checkout, clone: place.top, prefix: path === "." ? "" : path };
    this.#remote = remote;
    this.#branch = branch;
    this.#signal = signal;
  }

  get url(): string {
    return this.#remote.url;
  }

  /** Known once the clone exists. */
  get branch(): string | undefined {
    return this.#branch;
  }

  /** Takes over what an earlier daemon left, and gives the revision that it had in force. Needs no network. */
  async reopen(): Promise<Commit | undefined> {
    if (!this.#exists()) return undefined;
    for (const lock of ["index", "HEAD", "config", IN_FORCE]) await rm(this.#inGit(`${lock}.lock`), { force: true });
    await git(this.place, ["remote", "set-url", "--", "origin", this.#remote.url]);
    if (this.#handover) await noteHandover(this.#handover, this.place.env);
    this.#branch ??= await this.#keptBranch();
    return findCommit(this.place, IN_FORCE);
  }

  /** The tip of the branch at the remote. */
  async fetch(): Promise<Commit> {
    if (!this.#exists()) await this.#create();
    this.#branch ??= await this.#findBranch();
    const tracking = `refs/remotes/origin/${this.#branch}`;
    await rm(this.#inGit(`${tracking}.lock`), { force: true });
    const flags = ["--quiet", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head"];
    await this.reach(this.place, ["fetch", ...flags, "origin", `+refs/heads/${this.#branch}:${tracking}`]);
    const tip = await findCommit(this.place, tracking);
    if (!tip) throw new UserError(`${this.#remote.url} has no branch ${this.#branch}`);
    return tip;
  }

  async head(): Promise<string> {
    return (await git(this.place, ["rev-parse", "HEAD"])).trim();
  }

  /**
   * Makes the tracked files those of `commit`, and gives the ones that `keep` has held back. Untracked files stay. A
   * failure before `onBegin` has changed nothing.
   */
  async moveTo(commit: string, { keep, onBegin }: MoveOptions = {}): Promise<ChangedFile[]> {
    const branch = this.#branch ?? "main";
    const changed = keep ? await this.#changedIn(commit) : [];
    const pinned = keep ? changed.filter(keep) : [];
    // Where a file takes the place of a directory, or the reverse, neither can move without the other.
    const nested = (outer: ChangedFile, inner: ChangedFile): boolean => `${inner.path}/`.startsWith(`${outer.path}/`);
    const heldBack = new Set(changed.filter((file) => pinned.some((one) => nested(one, file) || nested(file, one))));
    const moved = changed.filter((file) => !heldBack.has(file));
    await keepingLocalState(this.place, commit, async () => {
      onBegin?.();
      await git(this.place, ["update-ref", IN_FORCE, commit]);
      if (keep) await this.#moveOnly(moved, commit, branch);
      else await git(this.place, ["checkout", "--quiet", "--force", "-B", branch, commit, "--"]);
    });
    const submodules = (files: Iterable<TrackedChange>): string[] =>
      [...files].flatMap(({ path, submodule }) => (submodule ? [path] : []));
    if (!keep) await this.updateSubmodules(this.place);
    else if (submodules(moved).length > 0) await this.updateSubmodules(this.place, submodules(moved));
    // The fleet is read from the new commit of a submodule whose files have yet to move.
    for (const path of submodules(heldBack)) await this.#fetchSubmodule(path);
    return [...heldBack];
  }

  async updateSubmodules(place: GitPlace, only: string[] = []): Promise<void> {
    if (!existsSync(join(place.top, ".gitmodules"))) return;
    await git(place, ["submodule", "--quiet", "sync", "--recursive"]);
    await this.reach(place, ["submodule", "--quiet", "update", "--init", "--recursive", "--force", "--", ...only]);
  }

  /** Runs a git command that talks to the remote. */
  async reach(place: GitPlace, args: string[]): Promise<string> {
    return withDeadline(TRANSFER_MS, this.#signal, async (signal) => {
      try {
        return await git(place, args, { env: this.#remote.env, signal, unattended: true });
      } catch (cause) {
        const why = signal.aborted ? `git ${args[0]} did not finish` : messageOf(cause);
        throw new UserError(why, { hint: `check the address and the credentials of ${this.#remote.url}`, cause });
      }
    });
  }

  /** The index names the files that are on disk, so what is held back is still known after a restart. */
  async #changedIn(commit: string): Promise<TrackedChange[]> {
    const diff = await git(this.place, [
      "diff-index",
      "--cached",
      "-R",
      "--no-renames",
      "--ignore-submodules=none",
      "-z",
      commit,
    ]);
    return [...diff.matchAll(/:\d+ (\d+) \w+ \w+ (\w)\0([^\0]+)\0/g)].map(([, mode, status, path = ""]) => ({
      path,
      added: status === "A",
      submodule: mode === "160000",
    }));
  }

  async #moveOnly(files: ChangedFile[], commit: string, branch: string): Promise<void> {
    await git(this.place, ["update-ref", `refs/heads/${branch}`, commit]);
    await git(this.place, ["symbolic-ref", "HEAD", `refs/heads/${branch}`]);
    const flags = [`--source=${commit}`, "--staged", "--worktree", "--pathspec-from-file=-", "--pathspec-file-nul"];
    // Git refuses to add a file and to delete the directory of that name in one command.
    for (const batch of [files.filter(({ added }) => !added), files.filter(({ added }) => added)]) {
      const input = batch.map(({ path }) => `${path}\0`).join("");
      if (input !== "") await git(this.place, ["--literal-pathspecs", "restore", ...flags], { input });
    }
  }

  async #fetchSubmodule(path: string): Promise<void> {
    const top = join(this.place.top, path);
    if (existsSync(join(top, ".git"))) await this.reach(nestedPlace(this.place, top), ["fetch", "--quiet"]);
  }

  /** Only `.git` is moved into place, so that files put there beforehand, such as local state, are kept. */
  async #create(): Promise<void> {
    const { top } = this.place;
    const draft = `${top}.new`;
    await rm(draft, { recursive: true, force: true });
    await mkdir(top, { recursive: true });
    await this.reach(this.place, ["clone", "--quiet", "--no-checkout", "--no-local", "--", this.#remote.url, draft]);
    if (this.#handover) {
      await adoptLocalState(this.#handover, this.place.env);
      await partLedgers(this.#handover, join(draft, ".git"), this.place.env);
    }
    await rename(join(draft, ".git"), this.#inGit(""));
    if (this.#handover) await noteHandover(this.#handover, this.place.env);
    await rm(draft, { recursive: true });
  }

  /** The branch that was the remote's default when the clone first saw one. It does not change by itself. */
  async #keptBranch(): Promise<string | undefined> {
    return (await tryGit(this.place, ["config", "--local", "holdfast.branch"])).stdout.toString().trim() || undefined;
  }

  async #findBranch(): Promise<string> {
    const listing = await this.reach(this.place, ["ls-remote", "--symref", "origin", "HEAD", "refs/heads/*"]);
    const branches: string[] = listing.match(/(?<=\trefs\/heads\/).+/g) ?? [];
    const head = /^ref: refs\/heads\/(.+)\tHEAD$/m.exec(listing)?.[1] ?? "";
    // `git init --bare` leaves HEAD at a branch that may never be pushed.
    const branch = branches.includes(head) ? head : branches.length === 1 ? branches[0] : undefined;
    if (branch === undefined) {
      throw new UserError(`${this.#remote.url} has no default branch`, { hint: "push one, or name one with --branch" });
    }
    await git(this.place, ["config", "--local", "holdfast.branch", branch]);
    return branch;
  }

  #exists(): boolean {
    return existsSync(this.#inGit("HEAD"));
  }

  #inGit(path: string): string {
    return join(this.place.top, ".git", path);
  }
}
