import { randomBytes } from "node:crypto";
import { mkdirSync, writeFileSync } from "node:fs";
import { userInfo } from "node:os";
import { join } from "node:path";
import { startDaemon } from "./daemon.ts";
import { freePort } from "./ports.ts";
import { succeed } from "./program.ts";

export interface Gitea {
  url: string;
  /** The site's administrator. */
  admin: GiteaUser;
  createUser(login: string, scopes?: string[]): Promise<GiteaUser>;
  stop(): Promise<void>;
}

export interface GiteaUser {
  login: string;
  token: string;
  /** Calls `/api/v1PATH` as this user. An answer that is not a success throws. */
  api<T = unknown>(method: string, path: string, body?: object): Promise<T>;
  /** Makes an empty repository whose default branch is `main`, and returns `owner/name`. */
  createRepository(name: string): Promise<string>;
  /** A git URL for `owner/name` that carries this user's token. */
  remote(repository: string): string;
}

interface GiteaOptions {
  env?: NodeJS.ProcessEnv;
  pageSize?: number;
  /** Also serve git over SSH, as the user `git`. `hostKey` is the path of a private key. */
  ssh?: { port: number; hostKey: string };
}

/** Starts a real Gitea on loopback, with its files under `directory`. Its lists have pages of `pageSize`. */
export async function startGitea(
  directory: string,
  { env = process.env, ...options }: GiteaOptions = {},
): Promise<Gitea> {
  const port = await freePort();
  const url = `http://127.0.0.1:${port}`;
  const config = join(directory, "app.ini");
  const password = randomBytes(12).toString("hex");
  mkdirSync(directory, { recursive: true });
  writeFileSync(config, configuration(directory, port, options));
  const flags = ["--config", config, "--work-path", directory];
  const daemon = await startDaemon("gitea", ["web", ...flags], {
    env,
    log: join(directory, "gitea.log"),
    ready: async () => (await fetch(`${url}/api/v1/version`)).ok,
  });

  const call = async <T>(authorization: string, method: string, path: string, body?: object): Promise<T> => {
    const headers = { authorization, "content-type": "application/json" };
    const response = await fetch(`${url}/api/v1${path}`, { method, headers, body: JSON.stringify(body) });
    const text = await response.text();
    if (!response.ok) throw new Error(`Gitea answered ${method} ${path} with ${response.status}: ${text}`);
    return (response.headers.get("content-type")?.includes("json") && text !== "" ? JSON.parse(text) : text) as T;
  };
  const signIn = async (login: string, scopes = ["all"]): Promise<GiteaUser> => {
    const request = { name: "lab", scopes };
    const basic = `Basic ${btoa(`${login}:${password}`)}`;
    const { sha1: token } = await call<{ sha1: string }>(basic, "POST", `/users/${login}/tokens`, request);
    const api: GiteaUser["api"] = (method, path, body) => call(`token ${token}`, method, path, body);
    return {
      login,
      token,
      api,
      createRepository: async (name) =>
        (await api<{ full_name: string }>("POST", "/user/repos", { name, default_branch: "main" })).full_name,
      remote: (repository) => `http://${login}:${token}@127.0.0.1:${port}/${repository}.git`,
    };
  };

  const account = ["--username", "operator", "--password", password, "--email", "operator@example.com"];
  await succeed("gitea", ["admin", "user", "create", "--admin", ...account, ...flags], { env });
  const admin = await signIn("operator");
  return {
    url,
    admin,
    stop: daemon.stop,
    async createUser(login, scopes) {
      const user = { username: login, password, email: `${login}@example.com`, must_change_password: false };
      await admin.api("POST", "/admin/users", user);
      return signIn(login, scopes);
    },
  };
}

/**
 * Nothing in it reaches beyond loopback. Git hooks call back into the gitea program three times a push, which is
 * most of a test's time, but pull requests and webhooks depend on them.
 */
function configuration(directory: string, port: number, { pageSize = 50, ssh }: GiteaOptions): string {
  const sshServer = `START_SSH_SERVER = true
BUILTIN_SSH_SERVER_USER = git
SSH_LISTEN_HOST = 127.0.0.1
SSH_LISTEN_PORT = ${ssh?.port}
SSH_SERVER_HOST_KEYS = ${ssh?.hostKey}`;
  return `RUN_MODE = prod
RUN_USER = ${userInfo().username}
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = ${port}
ROOT_URL = http://127.0.0.1:${port}/
${ssh ? sshServer : "DISABLE_SSH = true"}
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
PATH = ${join(directory, "gitea.db")}
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 60000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[api]
MAX_RESPONSE_ITEMS = ${pageSize}
[webhook]
ALLOWED_HOST_LIST = loopback
[queue]
TYPE = channel
[indexer]
ISSUE_INDEXER_TYPE = db
[actions]
ENABLED = false
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Warn
`;
}
