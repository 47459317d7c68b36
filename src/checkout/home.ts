import { join } from "node:path";
import { digest } from "../base/digest.ts";
import type { Repository } from "../git/repository.ts";

/** Holdfast's own directory for a fleet in this work tree. */
export function homeOf(repo: Repository): string {
  return homeIn(repo.gitDir, repo);
}

/** One repository can hold several fleets. */
export function homeIn(gitDir: string, { prefix }: Repository): string {
  return prefix === "" ? join(gitDir, "holdfast") : join(gitDir, "holdfast", "fleets", digest(prefix).slice(0, 12));
}
