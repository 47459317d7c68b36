import { join } from "node:path";
import { type Files, initRepository, type Repository, repositoryAt } from "../../lab/repository.ts";
import { temporaryDirectory } from "./environment.ts";
import { type Holdfast, type HoldfastOptions, type HoldfastResult, holdfast, spawnHoldfast } from "./holdfast.ts";

export interface TestRepository extends Repository {
  holdfast<Json = unknown>(args: readonly string[], options?: HoldfastOptions): Promise<HoldfastResult<Json>>;
  spawn<Json = unknown>(args: readonly string[], options?: HoldfastOptions): Holdfast<Json>;
  /** `git clone`, with `flags`, into a new temporary directory. */
  clone(...flags: string[]): TestRepository;
}

/** A git repository on `main` whose first commit holds `files`. With no argument it has no commit. */
export function createRepository(files?: Files, { name = "fleet" } = {}): TestRepository {
  const repository = initRepository(join(temporaryDirectory(), name));
  if (files !== undefined) repository.commit(files, "Start the fleet");
  return withHoldfast(repository);
}

function withHoldfast(repository: Repository): TestRepository {
  return {
    ...repository,
    holdfast: (args, options) => holdfast(args, { cwd: repository.dir, ...options }),
    spawn: (args, options) => spawnHoldfast(args, { cwd: repository.dir, ...options }),
    clone(...flags) {
      const dir = join(temporaryDirectory(), "clone");
      repository.git("clone", "--quiet", ...flags, `file://${repository.dir}`, dir);
      const clone = repositoryAt(dir);
      if (!flags.includes("--bare")) clone.write({ ".git/info/exclude": repository.read(".git/info/exclude") });
      return withHoldfast(clone);
    },
  };
}
