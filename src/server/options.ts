import { existsSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { basename, isAbsolute, join, normalize, resolve } from "node:path";
import { digest } from "../base/digest.ts";
import { parseDuration } from "../base/duration.ts";
import { UserError, unlessBug } from "../base/errors.ts";
import { type ListenAddress, listenAddress } from "../base/listen.ts";
import { withoutOwnSecrets } from "../base/secrets.ts";
import { parseHttpUrl } from "../base/url.ts";
import { splitList } from "../base/words.ts";
import { openFleetRepository } from "../fleet/repository.ts";
import { openRepository } from "../git/repository.ts";
import { tryGit } from "../git/run.ts";
import type { OidcOptions } from "./auth/oidc.ts";
import { isLoopback, parseRemote, type Remote, repositoryName } from "./daemon/remote.ts";
import { type IsolationOptions, isolationOptions, type PlanIsolationFlags } from "./pull-requests/isolation/options.ts";

type Flag = "repo" | "branch" | "path" | "listen" | "data" | "poll" | "url" | "allowHost" | "logLevel";
type OidcFlag = `oidc${"Issuer" | "ClientId" | "Approvers" | "Viewers" | "Scopes" | "GroupsClaim"}`;
export type ServeFlags = Partial<Record<Flag | OidcFlag, string>> &
  PlanIsolationFlags & { runner?: ServeOptions["runner"] };

/** How one daemon is run. Who may use it is decided here and not in the repository, whose writers it would let in. */
export interface ServeOptions {
  remote: Remote;
  branch?: string;
  /** The fleet's directory in the repository. */
  path: string;
  listen: ListenAddress;
  data: string;
  pollMs: number;
  runner: "local" | "job";
  plans: IsolationOptions;
  url?: URL;
  hosts: string[];
  logLevel: string;
  token?: string;
  viewerToken?: string;
  webhookSecret?: string;
  oidc?: OidcOptions;
  /** For the forge and the notifications. */
  env: NodeJS.ProcessEnv;
  /** For git, engines and hooks: without the daemon's own secrets. */
  runEnv: NodeJS.ProcessEnv;
}

interface RepositoryLocation {
  repo: string;
  path: string;
  checkout?: string;
}

const LOG_LEVELS = ["debug", "info", "warn", "error"];

export async function serveOptions(given: ServeFlags, cwd: string, env: NodeJS.ProcessEnv): Promise<ServeOptions> {
  // A chart or a compose file passes an unset value as an empty one.
  const flags: ServeFlags = Object.fromEntries(Object.entries(given).filter(([, value]) => value !== ""));
  const secret = (name: string): string | undefined => env[name]?.trim() || undefined;
  const source: RepositoryLocation =
    flags.repo === undefined ? await sourceHere(cwd, env) : { repo: flags.repo.trim(), path: "." };
  const remote = parseRemote(source.repo, cwd, env);
  const path = fleetPath(flags.path ?? source.path);
  const logLevel = flags.logLevel ?? "info";
  if (!LOG_LEVELS.includes(logLevel)) throw new UserError(`--log-level takes one of ${LOG_LEVELS.join(", ")}`);
  return {
    remote: { ...remote, checkout: source.checkout ?? (await checkoutFor(remote, cwd, env)) },
    branch: flags.branch,
    path,
    listen: listenAddress(flags.listen ?? "127.0.0.1:7420"),
    data: resolve(cwd, flags.data ?? defaultData(remote.url, [flags.branch, path], env)),
    pollMs: pollInterval(flags.poll ?? (remote.onThisMachine ? "2s" : "30s")),
    runner: flags.runner ?? "local",
    plans: isolationOptions(flags, cwd, env),
    url: flags.url === undefined ? undefined : publicUrl(flags.url),
    hosts: splitList(flags.allowHost?.toLowerCase()),
    logLevel,
    token: secret("HOLDFAST_TOKEN"),
    viewerToken: secret("HOLDFAST_VIEWER_TOKEN"),
    webhookSecret: secret("HOLDFAST_WEBHOOK_SECRET"),
    oidc: oidcOptions(flags, secret("HOLDFAST_OIDC_CLIENT_SECRET")),
    env,
    runEnv: withoutOwnSecrets(env),
  };
}

async function sourceHere(cwd: string, env: NodeJS.ProcessEnv): Promise<RepositoryLocation> {
  const repo = await openFleetRepository(cwd, env).catch((cause: unknown) => {
    throw new UserError("there is no repository to follow", { hint: "name one with --repo URL", cause });
  });
  const origin = (await tryGit(repo, ["remote", "get-url", "origin"])).stdout.toString().trim();
  const relative = origin === "" || origin.startsWith(".");
  return { repo: relative ? realpathSync(resolve(repo.top, origin)) : origin, path: repo.prefix, checkout: repo.top };
}

/** The checkout that the remote is, or else the one that the daemon is started in, if that is a clone of the remote. */
async function checkoutFor(
  { url, checkout }: Remote,
  cwd: string,
  env: NodeJS.ProcessEnv,
): Promise<string | undefined> {
  if (checkout !== undefined && existsSync(join(checkout, ".git"))) return checkout;
  const repo = await openRepository(cwd, env).catch(unlessBug);
  if (!repo) return undefined;
  const listed = (await tryGit(repo, ["remote", "--verbose"])).stdout.toString();
  const remotes = [...listed.matchAll(/\t(.*) \(fetch\)/g)].map(([, remote = ""]) => repositoryName(remote, repo.top));
  return remotes.includes(repositoryName(url, cwd)) ? repo.top : undefined;
}

function fleetPath(given: string): string {
  const path = normalize(given).replace(/\/$/, "");
  if (isAbsolute(given) || path.split("/")[0] === "..") {
    throw new UserError(`--path ${given} leaves the repository`, { hint: "give it from the repository's root" });
  }
  return path;
}

function defaultData(url: string, fleet: (string | undefined)[], env: NodeJS.ProcessEnv): string {
  const state = env.XDG_STATE_HOME || join(env.HOME || homedir(), ".local", "state");
  return join(state, "holdfast", `${basename(url, ".git").replace(/\W+/g, "-")}-${digest([url, fleet]).slice(0, 8)}`);
}

function pollInterval(given: string): number {
  const ms = parseDuration(given) ?? 0;
  if (ms < 100)
    throw new UserError(`--poll ${given} is not a duration of 100ms or more`, { hint: "such as 30s or 5m" });
  return ms;
}

function publicUrl(given: string): URL {
  const url = webUrl("--url", given);
  if (url.href !== `${url.origin}/`)
    throw new UserError("--url takes no path", { hint: "give the daemon a host name" });
  return url;
}

function webUrl(flag: string, given: string): URL {
  const url = parseHttpUrl(given);
  if (url) return url;
  throw new UserError(`${flag} is not a URL`, { hint: "start it with https://" });
}

function oidcOptions(flags: ServeFlags, clientSecret: string | undefined): OidcOptions | undefined {
  if (!Object.keys(flags).some((flag) => flag.startsWith("oidc"))) return undefined;
  const { oidcIssuer, oidcClientId: clientId, oidcScopes, oidcGroupsClaim } = flags;
  if (!oidcIssuer || !clientId) throw new UserError("sign-in needs both --oidc-issuer and --oidc-client-id");
  const issuer = webUrl("--oidc-issuer", oidcIssuer);
  if (issuer.protocol === "http:" && !isLoopback(issuer.hostname)) throw new UserError("--oidc-issuer must use https");
  const [approvers, viewers] = [splitList(flags.oidcApprovers), splitList(flags.oidcViewers)];
  if (approvers.length + viewers.length === 0) {
    throw new UserError("no group has a role", { hint: "name some with --oidc-approvers and --oidc-viewers" });
  }
  const scopes = oidcScopes ?? "openid profile email";
  return { issuer, clientId, clientSecret, scopes, groupsClaim: oidcGroupsClaim ?? "groups", approvers, viewers };
}
