import { resolve } from "node:path";
import { UserError } from "../../base/errors.ts";

/** The repository that the daemon follows. */
export interface Remote {
  /** Free of credentials, so it may be shown, stored and passed as an argument. */
  url: string;
  onThisMachine: boolean;
  /** Only for the git commands that reach the remote. It holds the credentials. */
  env: NodeJS.ProcessEnv;
}

/** `printf` is built into the shell, so the password is never an argument of a process. */
const HELPER = `!answer() { printf 'username=%s\\npassword=%s\\n' "$HOLDFAST_GIT_USER" "$HOLDFAST_GIT_PASSWORD"; }; answer`;
const GIVE_UP_ON_SILENCE: [string, string][] = [
  ["http.lowSpeedLimit", "1"],
  ["http.lowSpeedTime", "60"],
];

export function parseRemote(given: string, cwd: string, env: NodeJS.ProcessEnv): Remote {
  if (!given.includes("://")) {
    const scp = /^[^/]+:/.test(given);
    return { url: scp ? given : resolve(cwd, given), onThisMachine: !scp, env: {} };
  }
  const url = URL.canParse(given) ? new URL(given) : refuseUrl();
  if (!url.protocol.startsWith("http")) {
    if (url.password) throw new UserError(`git takes no password in a ${url.protocol}// URL`, { hint: "use a key" });
    return { url: given, onThisMachine: url.protocol === "file:", env: {} };
  }
  const clean = url.origin + url.pathname;
  // What is left of a password with a bare `/`, `?` or `#` in it would be taken for the path.
  if (url.pathname.includes("@") || url.search || url.hash) refuseUrl();
  if (!url.username && !url.password) return { url: clean, onThisMachine: false, env: gitConfig(env, []) };
  // The empty entry drops the user's own helpers, one of which might store the password.
  const helpers = gitConfig(env, [
    ["credential.helper", ""],
    [`credential.${url.origin}.helper`, HELPER],
  ]);
  const credentials = { HOLDFAST_GIT_USER: decoded(url.username), HOLDFAST_GIT_PASSWORD: decoded(url.password) };
  return { url: clean, onThisMachine: false, env: { ...helpers, ...credentials } };
}

/** Adds to the settings that the environment already gives git. */
function gitConfig(env: NodeJS.ProcessEnv, entries: [string, string][]): NodeJS.ProcessEnv {
  const first = Number(env.GIT_CONFIG_COUNT ?? 0);
  const all = [...GIVE_UP_ON_SILENCE, ...entries];
  const variables = all.flatMap(([key, value], index) => [
    [`GIT_CONFIG_KEY_${first + index}`, key],
    [`GIT_CONFIG_VALUE_${first + index}`, value],
  ]);
  return { ...Object.fromEntries(variables), GIT_CONFIG_COUNT: String(first + all.length) };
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
