import { isIP } from "node:net";
import { basename, dirname, resolve } from "node:path";
import querystring from "node:querystring";
import { pathToFileURL } from "node:url";
import { UserError } from "../../base/errors.ts";
import { withGitScheme } from "../../base/url.ts";
import { configVariables, type GitConfig, passwordFor } from "../../git/environment.ts";

/** The repository that the daemon follows. */
export interface Remote {
  /** Free of credentials, so it may be shown, stored and passed as an argument. */
  url: string;
  onThisMachine: boolean;
  /** A checkout of it on this machine, which may hold local state. */
  checkout?: string;
  /** Only for the git commands that reach the remote. It holds the credentials. */
  env: NodeJS.ProcessEnv;
}

type Access = ReturnType<typeof passwordFor>;

/**
 * The helper for a URL with a user and no password. It asks the user's own helpers, by leaving out the settings that
 * name it. The "user" may also be a token, which goes with an empty password and which no helper may be asked to store.
 */
const ASK_OWN_HELPERS = `!answer() {
  test "$1" = get || return 0
  { cat; printf 'username=%s\\n' "$HOLDFAST_GIT_USER"; } |
    GIT_CONFIG_COUNT="$HOLDFAST_GIT_CONFIG_COUNT" git credential fill 2>/dev/null ||
    printf 'username=%s\\npassword=\\n' "$HOLDFAST_GIT_USER"
}; answer`;

const GIVE_UP_ON_SILENCE: GitConfig = [
  ["http.lowSpeedLimit", "1"],
  ["http.lowSpeedTime", "60"],
];

export function parseRemote(given: string, cwd: string, env: NodeJS.ProcessEnv): Remote {
  if (!given.includes("://")) {
    const scp = /^[^/]+:/.test(given);
    if (scp) return { url: given, onThisMachine: false, env: {} };
    const path = resolve(cwd, given);
    return { url: path, onThisMachine: true, checkout: checkoutAt(path), env: {} };
  }
  const url = URL.canParse(given) ? new URL(given) : refuseUrl();
  const onThisMachine = url.protocol === "file:" || isLoopback(url.hostname);
  if (!url.protocol.startsWith("http")) {
    if (url.password) throw new UserError(`git takes no password in a ${url.protocol}// URL`, { hint: "use a key" });
    const checkout = url.protocol === "file:" && checkoutAt(resolve(querystring.unescape(url.pathname)));
    return { url: given, onThisMachine, ...(checkout && { checkout }), env: {} };
  }
  const clean = url.origin + url.pathname;
  // What is left of a password with a bare `/`, `?` or `#` in it would be taken for the path.
  if (url.pathname.includes("@") || url.search || url.hash) refuseUrl();
  const access = accessTo(url, env);
  const config = configVariables([...GIVE_UP_ON_SILENCE, ...(access?.config ?? [])], env);
  return { url: clean, onThisMachine, env: { ...config, ...access?.env } };
}

function accessTo({ origin, username, password }: URL, env: NodeJS.ProcessEnv): Access | undefined {
  if (password) return passwordFor(origin, decoded(username), decoded(password));
  if (!username) return undefined;
  return {
    config: [
      ["credential.helper", ""],
      [`credential.${origin}.helper`, ASK_OWN_HELPERS],
    ],
    env: { HOLDFAST_GIT_USER: decoded(username), HOLDFAST_GIT_CONFIG_COUNT: env.GIT_CONFIG_COUNT ?? "0" },
  };
}

export function isLoopback(host: string): boolean {
  return host === "localhost" || host === "[::1]" || (isIP(host) === 4 && host.startsWith("127."));
}

function decoded(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return refuseUrl();
  }
}

/** Does not repeat the URL, in which a password cannot be told from the rest. */
function refuseUrl(): never {
  throw new UserError("the repository's URL is not valid", { hint: "percent-encode any / ? # or % in its password" });
}

/** The same for the ways of writing one repository's address: with any protocol, user or port, and with or without `.git`. */
export function repositoryName(address: string, cwd: string): string {
  const spelled = withGitScheme(address);
  const { hostname, pathname } = URL.canParse(spelled) ? new URL(spelled) : pathToFileURL(resolve(cwd, address));
  return (hostname + pathname.replace(/\/?(\.git)?\/?$/, "")).toLowerCase();
}

/** Git also takes a checkout's `.git` for the checkout. */
function checkoutAt(path: string): string {
  return basename(path) === ".git" ? dirname(path) : path;
}
