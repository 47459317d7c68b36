import { mkdir, realpath } from "node:fs/promises";
import { createServer, type Server } from "node:http";
import { dirname, join } from "node:path";
import { getRequestListener } from "@hono/node-server";
import { canonicalJson } from "../base/digest.ts";
import { UserError } from "../base/errors.ts";
import { type FileLock, lockFile } from "../base/file-lock.ts";
import { bind, type ListenAddress, originOf } from "../base/listen.ts";
import { createLog } from "../base/log.ts";
import { Secrets } from "../base/secrets.ts";
import { handedTo } from "../checkout/handover.ts";
import type { Repository } from "../git/repository.ts";
import { AUDIT_FILE, openAudit } from "./auth/audit.ts";
import { Oidc } from "./auth/oidc.ts";
import { Sessions } from "./auth/sessions.ts";
import { keptToken } from "./auth/tokens.ts";
import { createDaemon } from "./daemon/daemon.ts";
import { emptyClone } from "./daemon/hand-back.ts";
import { createApp } from "./http/app.ts";
import type { ServeOptions } from "./options.ts";

/** Long enough for the lock of a daemon that was killed in another container to lapse. */
const TAKEOVER_MS = 20_000;
const MOST_CONNECTIONS = 2000;
const REQUEST_LIMITS = {
  maxHeaderSize: 16 * 1024,
  requestTimeout: 30_000,
  headersTimeout: 30_000,
  // The timeouts are noticed only this often, which by default would double them.
  connectionsCheckingInterval: 1000,
};

export interface Surroundings {
  signal: AbortSignal;
  /** The directory of the built dashboard. */
  dashboard: string;
  /** The link holds the token. */
  listening(signIn: string): void;
}

/** Runs the daemon and its server until the signal aborts and every run has ended. */
export async function runServer(given: ServeOptions, { signal, dashboard, listening }: Surroundings): Promise<void> {
  await mkdir(given.data, { recursive: true, mode: 0o700 });
  const options = { ...given, data: await realpath(given.data) };
  const { data, oidc, hosts, listen } = options;
  const lock = await takeOver(data, signal, "stop it, or give this one its own --data");
  const server = createServer(REQUEST_LIMITS);
  try {
    const tokenFile = join(data, "token");
    const tokens = { approver: options.token ?? (await keptToken(tokenFile)), viewer: options.viewerToken };
    const bound = await open(server, listen);
    const url = options.url ?? bound;
    const log = createLog(options.logLevel);
    const secrets = Secrets.fromEnv({ ...options.env, ...options.remote.env });
    const audit = openAudit(join(data, AUDIT_FILE), log);
    const daemon = createDaemon({ options, url, log, signal, mask: (text) => secrets.mask(text) }, audit);
    const app = createApp(daemon.service, {
      url,
      hosts: [...hosts, bound.hostname],
      tokens,
      sessions: new Sessions(join(data, "sessions.json"), canonicalJson([tokens, oidc])),
      audit,
      oidc: oidc && new Oidc(oidc),
      webhookSecret: options.webhookSecret,
      dashboard,
      log,
    });
    server.on("request", getRequestListener(app.fetch, { overrideGlobalObjects: false }));
    const generated = options.token === undefined && { tokenFile };
    log.info({ url: bound.origin, repository: options.remote.url, data, ...generated }, "listening");
    listening(`${url.origin}/#token=${encodeURIComponent(tokens.approver)}`);
    await daemon.run();
    log.info("stopped");
  } finally {
    server.close();
    server.closeAllConnections();
    await lock.release();
  }
}

/** Gives a checkout back the local state that a daemon took from it. `aside` is where the daemon's clone then is. */
export async function handBack(repo: Repository, signal: AbortSignal): Promise<{ states: string[]; aside: string }> {
  const clone = await handedTo(repo);
  const lock = await takeOver(dirname(clone), signal, "stop it first");
  try {
    return await emptyClone(repo, clone);
  } finally {
    await lock.release();
  }
}

/** A second daemon would change files under the first one's applies. */
async function takeOver(data: string, signal: AbortSignal, hint: string): Promise<FileLock> {
  const lock = await lockFile(join(data, "lock"), signal, TAKEOVER_MS);
  if (lock) return lock;
  if (signal.aborted) throw new UserError("interrupted");
  throw new UserError(`another daemon serves from ${data}`, { hint });
}

async function open(server: Server, address: ListenAddress): Promise<URL> {
  server.maxConnections = MOST_CONNECTIONS;
  return new URL(originOf({ ...address, port: await bind(server, address) }, "localhost"));
}
