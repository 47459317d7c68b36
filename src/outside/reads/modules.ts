/** The modules that a run has taken from a git ref that can move. */
import { maskUrls } from "../../base/secrets.ts";
import type { Places } from "../../engine/environment.ts";
import { type ModuleClone, moduleClones } from "../../engine/installed-modules.ts";
import { nestedPlace, tryGit } from "../../git/run.ts";
import type { Read } from "./read.ts";

const COMMIT = /^[0-9a-f]{7,64}$/;
/** A tag with a whole version in it seldom moves, so no probe asks for it. One such as `v1` is moved at each release. */
const RELEASE = /\d+\.\d+\.\d+/;

/** `saw` is the commit that is on disk. */
export type ModuleRead = Extract<Read, { name: string }> &
  Pick<ModuleClone, "marker"> & { saw: string; isRelease: boolean };

export async function moduleReads(places: Places, env: NodeJS.ProcessEnv): Promise<ModuleRead[]> {
  const reads: ModuleRead[] = [];
  for (const { directory, ref: written, marker } of moduleClones(places)) {
    const ask = async (...args: string[]): Promise<string> =>
      (await tryGit(nestedPlace({ top: directory, env }, directory), args)).stdout.toString().trim();
    const ref =
      written ??
      ((await ask("symbolic-ref", "--quiet", "--short", "HEAD")) ||
        releaseAmong(await ask("tag", "--points-at", "HEAD")));
    const mayBeFixed = COMMIT.test(ref) || RELEASE.test(ref);
    const isRelease = mayBeFixed && !(await ask("for-each-ref", `refs/heads/${ref}`, `refs/remotes/origin/${ref}`));
    if (!ref || (isRelease && COMMIT.test(ref))) continue;
    const [url, saw] = await Promise.all([ask("config", "remote.origin.url"), ask("rev-parse", "HEAD")]);
    reads.push({
      name: `module ${nameOf(url, ref)}`,
      source: { kind: "git", ref },
      given: { url },
      saw,
      marker,
      isRelease,
    });
  }
  return reads;
}

/** The git ref behind the `source` of a `unit` or `stack` block, if it is one that can move. */
export function blockSourceRead(address: string): Extract<Read, { name: string }> | undefined {
  const [location = "", query] = address.split("?");
  const ref = new URLSearchParams(query).get("ref") || "HEAD";
  // `//` begins a directory in the repository, unless it follows the scheme.
  const [repository = ""] = location.replace(/^git::/, "").split(/(?<!:|:\/)\/\//);
  const shorthand = /^(github\.com|gitlab\.com|bitbucket\.org)\/[^/]+\/[^/]+/.exec(repository)?.[0];
  if (COMMIT.test(ref) || RELEASE.test(ref) || !(shorthand || /^git(::|@)/.test(location))) return undefined;
  const url = shorthand ? `https://${shorthand}` : repository;
  return { name: `source ${nameOf(url, ref)}`, source: { kind: "git", ref }, given: { url } };
}

/** Terragrunt keeps no record of the ref that it has checked out. */
function releaseAmong(tags: string): string {
  return tags.split("\n").find((tag) => RELEASE.test(tag)) ?? "";
}

function nameOf(url: string, ref: string): string {
  return `${maskUrls(url).replace(/\/\/[^/]*@/, "//")}${ref === "HEAD" ? "" : `?ref=${ref}`}`;
}
