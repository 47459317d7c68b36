/** The one way out for HTTP: Node's own client, with the proxies and certificate authorities of the environment. */
import http, { type IncomingMessage, type OutgoingHttpHeaders } from "node:http";
import https from "node:https";
import { isIP } from "node:net";
import { checkServerIdentity } from "node:tls";
import { codeOf } from "../errors.ts";
import { trustedAuthorities, trustingContext } from "./authorities.ts";
import { proxyFor } from "./proxy.ts";

/** How long a proxy may take to open a tunnel, and a connection may lie idle. Servers and load balancers allow more. */
const SOCKET_TIMEOUT_MS = 20_000;

/** Certificates and keys are PEM. */
export interface Tls {
  /** Trusted in place of the environment's authorities. It need not be a root. */
  ca?: string | string[] | undefined;
  cert?: string | undefined;
  key?: string | undefined;
  /** The name that the server's certificate must have, if not the URL's host. */
  servername?: string | undefined;
  insecure?: boolean | undefined;
}

export interface HttpRequest {
  method?: string;
  headers?: OutgoingHttpHeaders;
  body?: string | undefined;
  tls?: Tls;
  /** Ends the request, and the reading of its answer, with the signal's reason. */
  signal: AbortSignal;
  /** It changes nothing, so it is sent again if the server closed an idle connection just as the request took it. */
  repeatable?: boolean;
}

export interface HttpClientOptions {
  /** Used for every request, whatever the environment says. */
  proxy?: URL | undefined;
  /** Idle connections do not keep the process alive. */
  keepAlive?: boolean;
}

export class HttpClient {
  readonly #env: NodeJS.ProcessEnv;
  readonly #options: HttpClientOptions;
  readonly #agents = new Map<string, Promise<http.Agent>>();

  constructor(env: NodeJS.ProcessEnv, options: HttpClientOptions = {}) {
    this.#env = env;
    this.#options = options;
  }

  /** Gives the answer, whatever its status, once its headers are in. Read its body to the end, or destroy it. */
  async send(url: URL, request: HttpRequest): Promise<IncomingMessage> {
    const { method = "GET", signal, repeatable } = request;
    const secure = url.protocol === "https:";
    const proxy = this.#options.proxy ?? proxyFor(url, this.#env);
    const agent = await this.#agent(secure, proxy);
    signal.throwIfAborted();
    const body = request.body === undefined ? undefined : Buffer.from(request.body);
    const headers = { "user-agent": "holdfast", ...request.headers, ...(body && { "content-length": body.length }) };
    const options = { method, headers, agent, ...(secure && tlsOptions(url, request.tls ?? {}, this.#env)) };

    return new Promise((resolve, reject) => {
      let response: IncomingMessage | undefined;
      const outgoing = (secure ? https : http).request(url, options, (answer) => {
        response = answer;
        resolve(answer);
      });
      // A request that still waits for its tunnel reports no error when it is destroyed, so the promise is rejected here.
      const end = (reason: Error): void => {
        reject(reason);
        (response ?? outgoing).destroy(reason);
      };
      const abort = (): void => end(signal.reason);
      signal.addEventListener("abort", abort);
      outgoing.on("close", () => signal.removeEventListener("abort", abort));
      // The agent would pass the proxy's refusal on as the server's answer, and a 404 would read as "no such object".
      outgoing.on("proxyConnect", ({ statusCode = 200 }: { statusCode?: number }) => {
        if (statusCode !== 200) end(new Error(`the proxy ${proxy?.host} refused the connection with ${statusCode}`));
      });
      outgoing.on("error", (error) => {
        const stale = !response && outgoing.reusedSocket && codeOf(error) === "ECONNRESET";
        if (stale && repeatable && !signal.aborted) resolve(this.send(url, request));
        else reject(described(error, proxy));
      });
      outgoing.end(body);
    });
  }

  close(): void {
    for (const agent of this.#agents.values()) {
      agent.then(
        (made) => made.destroy(),
        () => {},
      );
    }
  }

  #agent(secure: boolean, proxy: URL | undefined): Promise<http.Agent> {
    const key = `${secure} ${proxy}`;
    const options = { keepAlive: this.#options.keepAlive ?? false, timeout: SOCKET_TIMEOUT_MS };
    const agent =
      this.#agents.get(key) ??
      (proxy
        ? proxyAgent(secure, proxy, options, this.#env)
        : Promise.resolve(new (secure ? https : http).Agent(options)));
    this.#agents.set(key, agent);
    return agent;
  }
}

/** The libraries are loaded only here, so a command that uses no proxy does not pay for them. */
async function proxyAgent(
  secure: boolean,
  proxy: URL,
  options: http.AgentOptions,
  env: NodeJS.ProcessEnv,
): Promise<http.Agent> {
  if (proxy.protocol.startsWith("socks")) {
    const { SocksProxyAgent } = await import("socks-proxy-agent");
    // With `socks5h` the proxy resolves names, as it does for Go. This agent's `timeout` would cut a quiet watch short.
    return new SocksProxyAgent(proxy.href.replace(/^socks5:/, "socks5h:"));
  }
  const toProxy = { ...options, ...(proxy.protocol === "https:" && { secureContext: trustingContext(env) }) };
  return secure
    ? new (await import("https-proxy-agent")).HttpsProxyAgent(proxy, toProxy)
    : new (await import("http-proxy-agent")).HttpProxyAgent(proxy, toProxy);
}

function tlsOptions(url: URL, { ca, cert, key, servername, insecure }: Tls, env: NodeJS.ProcessEnv): object {
  const expected = servername ?? url.hostname.replace(/^\[|\]$/g, "");
  return {
    ...(ca === undefined && cert === undefined
      ? { secureContext: trustingContext(env) }
      : { ca: ca ?? trustedAuthorities(env), cert, key, allowPartialTrustChain: true }),
    rejectUnauthorized: !insecure,
    // TLS has no way to send an address as the server's name, though a certificate may be checked against one.
    servername: isIP(expected) ? "" : expected,
    checkServerIdentity: (_host, certificate) => checkServerIdentity(expected, certificate),
  } satisfies https.RequestOptions;
}

/** Node gives no message when every address of a host has failed, and never says that a proxy was involved. */
function described(error: Error, proxy: URL | undefined): Error {
  const message = error.message || codeOf(error) || error.name;
  const route = proxy ? ` (through the proxy ${proxy.host})` : "";
  return Object.assign(new Error(message + route, { cause: error }), { code: codeOf(error) });
}
