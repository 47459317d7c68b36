import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";

/** By path: its content, a link, or `null` to remove it. Text that starts with `#!` is made executable. */
export type Files = Record<string, string | Uint8Array | { symlink: string } | null>;

export interface Repository {
  dir: string;
  path(...parts: string[]): string;
  read(path: string): string;
  write(files: Files): void;
  /** Writes `files`, commits the whole work tree, and returns the revision. */
  commit(files?: Files, message?: string): string;
  /** Runs git, and returns its trimmed output. */
  git(...args: string[]): string;
}

export function writeFiles(directory: string, files: Files): void {
  for (const [name, content] of Object.entries(files)) {
    const path = join(directory, name);
    rmSync(path, { recursive: true, force: true });
    if (content === null) continue;
    mkdirSync(dirname(path), { recursive: true });
    if (typeof content === "string") writeFileSync(path, content, { mode: content.startsWith("#!") ? 0o755 : 0o644 });
    else if ("symlink" in content) symlinkSync(content.symlink, path);
    else writeFileSync(path, content);
  }
}

/** The work tree of a git repository at `dir`, for building histories by hand. */
export function repositoryAt(dir: string, env: NodeJS.ProcessEnv = process.env): Repository {
  const git = (...args: string[]): string =>
    execFileSync("git", args, { cwd: dir, env, encoding: "utf8", stdio: "pipe", maxBuffer: 2 ** 28 }).trim();
  return {
    dir,
    git,
    path: (...parts) => join(dir, ...parts),
    read: (path) => readFileSync(join(dir, path), "utf8"),
    write: (files) => writeFiles(dir, files),
    commit(files = {}, message = "Change the fleet") {
      writeFiles(dir, files);
      git("add", "--all");
      git("commit", "--quiet", "--allow-empty", "--message", message);
      return git("rev-parse", "HEAD");
    },
  };
}

/** Makes a repository on the branch `main`, with no commit. It ignores what engines leave behind. */
export function initRepository(dir: string, env: NodeJS.ProcessEnv = process.env): Repository {
  mkdirSync(dir, { recursive: true });
  const repository = repositoryAt(dir, env);
  repository.git("init", "--quiet", "--initial-branch=main", "--template=");
  repository.write({ ".git/info/exclude": ".terraform/\n.terragrunt-cache/\n*.tfstate\n*.tfstate.*\n" });
  mkdirSync(repository.path(".git/hooks"), { recursive: true });
  return repository;
}
