/**
 * Finds what a plan would delete although git never had it: someone has applied it from another branch or clone.
 * The baseline clears what this ledger has applied, and git's history what another ledger's sync may have.
 */
import { existsSync } from "node:fs";
import { join, posix } from "node:path";
import { unlessBug } from "../../base/errors.ts";
import { undeclaredDeletes } from "../../drift/live/declared.ts";
import { tryFetch } from "../../git/fetch.ts";
import { findCommit, isAncestor, openRepository, type Repository } from "../../git/repository.ts";
import { tryGit } from "../../git/run.ts";
import type { Tree } from "../../git/tree.ts";
import { type Code, type Trace, traceOf } from "../../guard/traces.ts";
import type { Run } from "../context.ts";
import { lastApplyOf } from "../live/baseline.ts";
import type { PlanOfState } from "../live/release-history.ts";

const DEEPEN = "--deepen=200";
const DEADLINE_MS = 60_000;
const CODE = ["*.tf", "*.tofu", "*.hcl", "*.tf.json", "*.tofu.json"].map((glob) => `:(top)${glob}`);

/** The commits in which git may have had a resource that the baseline lacks. */
interface Commits {
  repo: Repository;
  range: string[];
  /** Whether the range begins at the last apply, and not at the first commit. */
  isRecent: boolean;
  /** The stack's files, and those beside them. */
  paths: string[];
  signal: AbortSignal;
}

/** Their addresses. */
export async function findHandApplied(run: Run, { plan, state }: PlanOfState): Promise<string[]> {
  const { request, record, readFleet } = run;
  const deletes = plan.resource_changes?.some(({ change }) => change.actions.join() === "delete");
  if (!state || !deletes || !readFleet || request.intent === "destroy" || request.revert) return [];
  const { baseline, hasher } = await lastApplyOf(run, state);
  const suspects = undeclaredDeletes(plan, baseline.declared, hasher);
  if (suspects.length === 0) return [];

  const commits = await commitsFor(run, baseline.declared && record.applied?.revision.id).catch(unlessBug);
  const code = commits ? codeOf(run, commits.repo, (await readFleet()).tree) : "elsewhere";
  // Without the history, the baseline alone decides, unless another ledger is known to have been at work.
  const isTrusted = baseline.declared !== undefined && !record.applied?.changedBack;
  const answers = new Map<string, boolean | undefined>();
  const foreign: string[] = [];
  for (const resource of suspects) {
    const trace = traceOf(resource, plan, code);
    const key = JSON.stringify(trace);
    if (!answers.has(key)) answers.set(key, commits && (await hasTrace(commits, trace, isTrusted)));
    if (!(answers.get(key) ?? !isTrusted)) foreign.push(resource.address);
  }
  return foreign;
}

/** `undefined` where the clone has no history, as in a Job. */
async function commitsFor(
  { root, env, request, signal }: Run,
  since: string | undefined,
): Promise<Commits | undefined> {
  let repo = await openRepository(root, env);
  const head = await findCommit(repo, "HEAD");
  if (!head) return undefined;
  const reachesBack = async (): Promise<boolean> => since !== undefined && !!(await isAncestor(repo, since, head.id));
  if (repo.shallow && !(await reachesBack()) && (await tryFetch(repo, [head.id], [DEEPEN], DEADLINE_MS)))
    repo = await openRepository(root, env);
  const isRecent = await reachesBack();

  const { directory, inputs } = request.stack;
  const within = (path: string): string => posix.join(repo.prefix, path).replace(/[\\*?[]/g, "\\$&");
  const globs = inputs.flatMap(({ kind, name }) => {
    if (kind === "glob") return posix.join(repo.prefix, name);
    return kind === "hcl" || kind === "data" ? posix.join(within(posix.dirname(name)), "*") : [];
  });
  const paths = [...new Set([posix.join(within(directory), "**"), ...globs])]
    .filter((glob) => !glob.startsWith("../"))
    .map((glob) => `:(top,glob)${glob}`);
  const range = [head.id, request.revision.id, ...(isRecent ? [`^${since}`] : [])];
  return { repo, range, isRecent, paths, signal };
}

/** `undefined` if the history cannot tell. */
async function hasTrace(commits: Commits, trace: Trace, hasBaseline: boolean): Promise<boolean | undefined> {
  const { repo, isRecent, paths } = commits;
  const notFound = repo.shallow && !isRecent ? undefined : false;
  try {
    if (trace.kind === "block") {
      const search = ["-1", `-G${trace.pattern}`];
      if ((await log(commits, search, paths)).length > 0) return true;
      // The stack may have lain in another directory, or had a module that is gone.
      if ((await log(commits, [...search, "--diff-filter=D"], CODE)).length > 0) return true;
      return notFound;
    }
    // All of a history has too many commits for their number to tell anything.
    if (!isRecent && (hasBaseline || trace.word === undefined)) return undefined;
    // It takes one commit to bring a resource, and another to take it away.
    if (trace.word === undefined) return (await log(commits, ["-2"], paths)).length > 1;
    const inLines = await log(commits, ["-2", "-i", `-G${trace.word}`], paths);
    const inNames = await log(commits, ["-2", "--diff-filter=AD"], [`:(top,icase)*${trace.word}*`]);
    return new Set([...inLines, ...inNames]).size > 1 || notFound;
  } catch (error) {
    commits.signal.throwIfAborted();
    if (error instanceof Unanswered) return undefined;
    throw error;
  }
}

class Unanswered extends Error {}

async function log({ repo, range, signal }: Commits, flags: string[], paths: string[]): Promise<string[]> {
  const plain = ["--format=%H", "--no-patch", "--no-renames", "--no-merges", "--full-history", "--no-show-signature"];
  const args = ["log", "--ignore-missing", ...plain, ...flags, ...range, "--", ...paths];
  const deadline = AbortSignal.any([signal, AbortSignal.timeout(DEADLINE_MS)]);
  const result = await tryGit(repo, args, { signal: deadline }).catch(() => undefined);
  if (result?.code !== 0) throw new Unanswered();
  return result.stdout.toString().split("\n").filter(Boolean);
}

/** It is `elsewhere` if it is generated, in a submodule, or a unit's remote source. */
function codeOf({ request: { stack } }: Run, { top }: Repository, tree: Tree): Code {
  const files = stack.inputs.map(({ name }) => name).filter((name) => /\.(tf|tofu)(\.json)?$/.test(name));
  const isElsewhere = (file: string): boolean => {
    const parents = file.split("/").map((_, depth, parts) => join(tree.root, ...parts.slice(0, depth)));
    const isNested = parents.some((parent) => parent.startsWith(`${top}/`) && existsSync(join(parent, ".git")));
    return isNested || tree.entry(file)?.status === "ignored";
  };
  if (files.length === 0 || (stack.kind === "terragrunt" && stack.downloadsModules) || files.some(isElsewhere))
    return "elsewhere";
  return files.some((file) => file.endsWith(".json")) ? "json" : "hcl";
}
