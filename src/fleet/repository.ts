import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { upstreamOfJob } from "../forge/ci.ts";
import { openRepository, type Repository, seenFrom } from "../git/repository.ts";
import { SETTINGS_FILE } from "./settings/load.ts";

/** The repository as seen from the fleet's root: the nearest directory upwards with settings, else the top. */
export async function openFleetRepository(cwd: string, env: NodeJS.ProcessEnv): Promise<Repository> {
  const repo = await openRepository(cwd, env);
  let root = repo.root;
  while (root !== repo.top && !existsSync(join(root, SETTINGS_FILE))) root = dirname(root);
  return { ...seenFrom(repo, root), upstream: upstreamOfJob(env) };
}
