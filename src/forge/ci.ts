import { readFileSync } from "node:fs";
import { z } from "zod";
import { UserError } from "../base/errors.ts";
import { type ForgeClues, resolveForge } from "./address.ts";
import type { ForgeAddress } from "./forge.ts";
import { forgeSettings } from "./settings.ts";

/** The pull request that a CI job runs for. */
export interface CiJob {
  address: ForgeAddress;
  number: number;
  /** The pull request's head when the job started. The job may have checked out a merge of it. */
  commit?: string | undefined;
  /** The job's own page. */
  url?: string | undefined;
}

type JobClues = ForgeClues & Partial<Record<"number" | "commit" | "page", string | undefined>>;

/** Settings play no part: those at hand are the pull request's, which could send the token elsewhere. */
export function detectJob(env: NodeJS.ProcessEnv): CiJob {
  const clues = woodpecker(env) ?? gitlabCi(env) ?? actions(env) ?? {};
  const number = env.HOLDFAST_PULL_REQUEST || clues.number;
  if (!number) {
    throw new UserError("cannot tell which pull request to comment on", {
      hint: "run it in a pull request's job of Woodpecker, Actions or GitLab CI, or set HOLDFAST_PULL_REQUEST to its number",
    });
  }
  if (!/^[1-9]\d{0,9}$/.test(number)) throw new UserError(`${number} is not the number of a pull request`);
  const commit = number === clues.number ? clues.commit : undefined;
  return {
    address: resolveForge(clues, forgeSettings.parse({}), env),
    number: Number(number),
    commit,
    url: clues.page,
  };
}

function woodpecker(env: NodeJS.ProcessEnv): JobClues | undefined {
  if (env.CI !== "woodpecker") return undefined;
  return {
    kind: env.CI_FORGE_TYPE,
    url: env.CI_FORGE_URL,
    repository: env.CI_REPO,
    number: env.CI_COMMIT_PULL_REQUEST,
    commit: env.CI_COMMIT_SHA,
    page: env.CI_PIPELINE_URL,
  };
}

/** `CI_JOB_TOKEN` cannot write notes, so it is not used. */
function gitlabCi(env: NodeJS.ProcessEnv): JobClues | undefined {
  if (env.GITLAB_CI !== "true") return undefined;
  return {
    kind: "gitlab",
    url: env.CI_SERVER_URL,
    repository: env.CI_MERGE_REQUEST_PROJECT_PATH || env.CI_PROJECT_PATH,
    token: env.GITLAB_TOKEN,
    number: env.CI_MERGE_REQUEST_IID,
    commit: env.CI_MERGE_REQUEST_SOURCE_BRANCH_SHA || env.CI_COMMIT_SHA,
    page: env.CI_JOB_URL,
  };
}

const event = z.object({ pull_request: z.object({ number: z.number(), head: z.object({ sha: z.string() }) }) });

/** The runners of Forgejo and Gitea set GitHub's variables too. */
function actions(env: NodeJS.ProcessEnv): JobClues | undefined {
  const gitea = env.FORGEJO_ACTIONS === "true" || env.GITEA_ACTIONS === "true";
  if (!gitea && env.GITHUB_ACTIONS !== "true") return undefined;
  const variable = (name: string): string | undefined => env[`FORGEJO_${name}`] || env[`GITHUB_${name}`];
  const [url, repository, run] = [
    variable("SERVER_URL"),
    variable("REPOSITORY"),
    variable(gitea ? "RUN_NUMBER" : "RUN_ID"),
  ];
  const file = variable("EVENT_PATH");
  const pull = file ? event.safeParse(JSON.parse(readFileSync(file, "utf8"))).data?.pull_request : undefined;
  return {
    kind: gitea ? "gitea" : "github",
    url,
    repository,
    token: variable("TOKEN") || env.GITEA_TOKEN,
    number: pull ? String(pull.number) : /^refs\/pull\/(\d+)\//.exec(variable("REF") ?? "")?.[1],
    commit: pull?.head.sha,
    page: url && run && `${url}/${repository}/actions/runs/${run}`,
  };
}
