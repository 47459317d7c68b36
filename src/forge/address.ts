import { UserError } from "../base/errors.ts";
import { parseHttpUrl, withGitScheme } from "../base/url.ts";
import type { Upstream } from "../git/fetch.ts";
import type { ForgeAddress } from "./forge.ts";
import type { ForgeSite } from "./links.ts";
import { type ForgeSettings, forgeKind } from "./settings.ts";

/** What the surroundings say of the forge. Settings override it, and `HOLDFAST_FORGE_*` overrides both. */
export interface ForgeClues {
  kind?: string | undefined;
  url?: string | undefined;
  repository?: string | undefined;
  token?: string | undefined;
}

const KNOWN_HOSTS = new Map([
  ["github.com", "github"],
  ["gitlab.com", "gitlab"],
  ["codeberg.org", "forgejo"],
  ["gitea.com", "gitea"],
]);

/** The forge of the repository that is cloned from `remote`, or `undefined` if no token is set. */
export function forgeOfRemote(
  remote: string,
  settings: ForgeSettings,
  env: NodeJS.ProcessEnv,
): ForgeAddress | undefined {
  if (!env.HOLDFAST_FORGE_TOKEN) return undefined;
  return resolveForge(cluesOfRemote(remote, env.HOLDFAST_FORGE_URL || settings.url), settings, env);
}

/** Where people read that repository, if the forge can be told. */
export function siteOfRemote(remote: string, settings: ForgeSettings, env: NodeJS.ProcessEnv): ForgeSite | undefined {
  try {
    const clues = cluesOfRemote(remote, env.HOLDFAST_FORGE_URL || settings.url);
    const { kind, url, repository } = locateForge(clues, settings, env);
    return { kind, url: `${url}/${repository}` };
  } catch (error) {
    if (error instanceof UserError) return undefined;
    throw error;
  }
}

function cluesOfRemote(remote: string, forgeUrl: string | undefined): ForgeClues {
  const spelled = withGitScheme(remote);
  if (!URL.canParse(spelled)) return {};
  const { protocol, origin, hostname, pathname } = new URL(spelled);
  if (hostname === "") return {};
  const web = protocol.startsWith("http");
  // A forge may live under a path, which is then no part of the repository's name.
  const prefix = web && forgeUrl && URL.canParse(forgeUrl) ? new URL(forgeUrl).pathname.replace(/\/?$/, "/") : "/";
  const path = pathname.slice(pathname.startsWith(prefix) ? prefix.length : 1);
  return { url: web ? origin : `https://${hostname}`, repository: path.replace(/(\.git)?\/?$/, "") };
}

export function resolveForge(clues: ForgeClues, settings: ForgeSettings, env: NodeJS.ProcessEnv): ForgeAddress {
  const place = locateForge(clues, settings, env);
  const token = (env.HOLDFAST_FORGE_TOKEN || clues.token)?.trim();
  if (!token) throw new UserError(`there is no token for ${place.url}`, { hint: "set HOLDFAST_FORGE_TOKEN" });
  return { ...place, token, name: settings.name };
}

function locateForge(
  clues: ForgeClues,
  settings: ForgeSettings,
  env: NodeJS.ProcessEnv,
): Pick<ForgeAddress, "kind" | "url" | "repository"> {
  const url = webAddress(env.HOLDFAST_FORGE_URL || settings.url || clues.url || missing("address", "url"));
  const named = env.HOLDFAST_FORGE_KIND || settings.kind || clues.kind || KNOWN_HOSTS.get(new URL(url).host);
  const kind = forgeKind.safeParse(named ?? missing("kind", "kind")).data;
  if (kind === undefined) {
    throw new UserError(`${named} is not a forge that Holdfast knows`, { hint: `use ${forgeKind.options.join(", ")}` });
  }
  const repository =
    env.HOLDFAST_FORGE_REPOSITORY || settings.repository || clues.repository || missing("repository", "repository");
  if (!/^[\w.-]+(\/[\w.-]+)+$/.test(repository)) {
    throw new UserError(`${repository} does not name a repository`, { hint: "write it as owner/name" });
  }
  return { kind: kind === "forgejo" ? "gitea" : kind, url, repository };
}

/** Where git fetches the repository with the token. Only a GitHub App's token and GitLab's OAuth tokens mind the user. */
export function upstreamAt({ kind, url, repository, token }: ForgeAddress): Upstream {
  return {
    url: `${url}/${repository}.git`,
    username: kind === "gitlab" ? "oauth2" : "x-access-token",
    password: token,
  };
}

function webAddress(text: string): string {
  const url = parseHttpUrl(text.trim());
  if (!url) {
    throw new UserError("the forge's address is not a URL", { hint: "write it as https://git.example.com" });
  }
  return url.origin + url.pathname.replace(/\/$/, "");
}

function missing(what: string, key: string): never {
  throw new UserError(`cannot tell the forge's ${what}`, {
    hint: `set HOLDFAST_FORGE_${key.toUpperCase()}; \`serve\` also reads forge.${key} in holdfast.yaml`,
  });
}
