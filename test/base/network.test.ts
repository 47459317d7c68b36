/** Every kind of connection that Holdfast makes, to a stand-in with a private authority, behind a stand-in for a proxy. */
import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer, type RequestListener } from "node:http";
import { createServer as createTlsServer } from "node:https";
import { type AddressInfo, createServer as createTcpServer } from "node:net";
import { dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import { afterEach, beforeAll, beforeEach, describe, expect, test, vi } from "vitest";
import { sha256 } from "../../src/base/digest.ts";
import { followingRedirects, httpRequest } from "../../src/base/http/request.ts";
import { gitSpecSchema } from "../../src/controller/api/git-repository.ts";
import type { Terraform } from "../../src/controller/api/terraform.ts";
import { consultWebhooks } from "../../src/controller/runner/webhooks.ts";
import { download } from "../../src/controller/source/archive.ts";
import { gitEnvironment } from "../../src/controller/source/git-credentials.ts";
import { eventRecorder } from "../../src/controller/status/events.ts";
import { checkHealth } from "../../src/controller/status/health-checks.ts";
import { openForge } from "../../src/forge/open.ts";
import { KubeClient } from "../../src/kube/client.ts";
import { connect } from "../../src/kube/connect.ts";
import { deliver } from "../../src/notify/deliver.ts";
import { Oidc } from "../../src/server/auth/oidc.ts";
import { afterFile, engineEnv, eventually, listenOnLoopback, temporaryDirectory } from "../support/index.ts";
import { beyondProxy, createAuthority, type ProxyStandIn, startProxy, tunnel } from "../support/proxy.ts";

const authority = createAuthority();
const { signal } = new AbortController();
const cluster = connect(engineEnv());
const received: { path?: string; authorization?: string }[] = [];
let secure: string;
let plain: string;
let proxy: ProxyStandIn;

const answer: RequestListener = ({ url: path = "", headers: { authorization } }, response) => {
  received.push({ path, authorization });
  const [, status, location] = /^\/(30\d)\/(.*)/.exec(path) ?? [];
  if (location) return void response.writeHead(Number(status), { location: decodeURIComponent(location) }).end();
  const discovery = { issuer: secure, authorization_endpoint: `${secure}/authorize` };
  const body = path.includes("/pulls") ? [] : path.includes("openid") ? discovery : { token: "t" };
  response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(body));
};

beforeAll(async () => {
  secure = beyondProxy(await listenOnLoopback(createTlsServer(authority.server, answer)));
  plain = beyondProxy(await listenOnLoopback(createServer(answer)));
  proxy = await startProxy({ login: "me:p@ss" });
});

beforeEach(() => {
  const own = Object.keys(process.env).filter((name) => /_proxy$|^SSL_CERT|CA_CERTS$|CAINFO$|_CA_FILE$/i.test(name));
  for (const name of own) vi.stubEnv(name, undefined);
  received.length = 0;
  proxy.seen.length = 0;
});
afterEach(() => vi.unstubAllEnvs());

const withLogin = (url: string): string => url.replace("://", "://me:p%40ss@");
const get = async (url: string): Promise<string> => text((await httpRequest(url, { signal })).body);
const objectWith = (spec: object): Terraform =>
  ({ metadata: { namespace: "default", name: "network", uid: "1" }, spec }) as Terraform;

function appToken(more: Record<string, string> = {}): Promise<unknown> {
  const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 1024 });
  const githubAppPrivateKey = String(privateKey.export({ type: "pkcs1", format: "pem" }));
  const app = { githubAppID: "1", githubAppInstallationID: "2", githubAppBaseURL: secure, githubAppPrivateKey };
  const secret = new Map(Object.entries({ ...app, ...more }).map(([key, value]) => [key, Buffer.from(value)]));
  const spec = gitSpecSchema.parse({ url: `${secure}/fleet`, interval: "1m", provider: "github" });
  return gitEnvironment(spec, secret, { scratch: temporaryDirectory(), env: {}, signal });
}

describe.each<[string, () => Promise<unknown>]>([
  [
    "a forge",
    () => openForge({ kind: "gitea", url: secure, repository: "a/b", token: "token", name: "n" }).pullRequests(),
  ],
  ["a notification", () => deliver({ URL: secure }, "URL", { method: "POST", type: "text/plain", body: "news" })],
  ["a GitHub App's token", () => appToken()],
  [
    "an OIDC provider",
    () => {
      const roles = { groupsClaim: "groups", approvers: [], viewers: [] };
      return new Oidc({ issuer: new URL(secure), clientId: "c", scopes: "openid", ...roles }).begin(
        new URL(plain),
        { state: "state", nonce: "nonce", verifier: "verifier" },
        { switching: false },
      );
    },
  ],
  [
    "a source's artifact",
    () =>
      download({ url: secure, digest: `sha256:${sha256('{"token":"t"}')}` }, join(temporaryDirectory(), "a"), signal),
  ],
  [
    "a plan's webhook",
    () => {
      const webhook = { enabled: true, url: secure, payloadType: "PlanOnly", testExpression: "true" };
      return consultWebhooks(objectWith({ webhooks: [webhook] }), {}, signal);
    },
  ],
  [
    "a health check",
    async () => {
      const check = { name: "up", type: "http", url: secure, timeout: "5m" };
      const failure = await checkHealth(cluster, objectWith({ healthChecks: [check] }));
      if (failure) throw new Error(failure);
    },
  ],
  ["a cluster", () => new KubeClient({ server: secure, user: {} }, process.env).request({ path: "/version" })],
])("the connection to %s", (_name, reach) => {
  test("goes through HTTPS_PROXY, and trusts SSL_CERT_FILE", async () => {
    vi.stubEnv("HTTPS_PROXY", withLogin(proxy.url));
    vi.stubEnv("SSL_CERT_FILE", authority.root);
    await reach();
    expect(proxy.seen).toEqual([`CONNECT ${new URL(secure).host}`]);
  });

  test("is direct under NO_PROXY", async () => {
    vi.stubEnv("HTTPS_PROXY", withLogin(proxy.url));
    vi.stubEnv("NO_PROXY", "0.0.0.0/8");
    vi.stubEnv("SSL_CERT_FILE", authority.root);
    await reach();
    expect([proxy.seen.length, received.length]).toEqual([0, 1]);
  });

  test("sends nothing to a server whose authority it was not given", async () => {
    vi.stubEnv("HTTPS_PROXY", withLogin(proxy.url));
    await expect(reach()).rejects.toThrow();
    expect([proxy.seen.length, received.length]).toEqual([1, 0]);
  });
});

test("an Event for Flux goes through HTTP_PROXY, as a plain request and not a tunnel", async () => {
  vi.stubEnv("HTTP_PROXY", withLogin(proxy.url));
  await eventRecorder(cluster, plain, () => {})(objectWith({}), { type: "Normal", reason: "Test", message: "" });
  await eventually(() => received.length > 0);
  expect(proxy.seen).toEqual([`POST ${plain}/`]);
});

test.each([
  ["SSL_CERT_FILE", authority.intermediate],
  ["SSL_CERT_DIR", `${join(temporaryDirectory(), "missing")}:${dirname(authority.root)}`],
  ["NODE_EXTRA_CA_CERTS", authority.root],
  ["GIT_SSL_CAINFO", authority.root],
  ["CI_SERVER_TLS_CA_FILE", authority.root],
])("%s adds an authority", async (variable, value) => {
  vi.stubEnv(variable, value);
  expect(await get(secure)).toContain("token");
});

test("a GitHub App's token is asked for under the authority in the source's Secret", async () => {
  expect(await appToken({ "ca.crt": readFileSync(authority.root, "utf8") })).toMatchObject({
    HOLDFAST_GIT_PASSWORD: "t",
  });
});

test("a cluster's authority may be an intermediate, and replaces those of the environment", async () => {
  const version = (ca: string, more = {}): Promise<unknown> => {
    const connection = { server: secure, ca: readFileSync(ca, "utf8"), user: {}, ...more };
    return new KubeClient(connection, { SSL_CERT_FILE: authority.root }).request({ path: "/version" });
  };
  expect(await version(authority.intermediate)).toEqual({ token: "t" });
  await expect(version(createAuthority().intermediate)).rejects.toThrow("certificate");
  const proxyUrl = withLogin(proxy.url);
  expect(await version(authority.root, { proxyUrl, tlsServerName: "internal.test" })).toEqual({ token: "t" });
  await expect(version(authority.root, { proxyUrl, tlsServerName: "other.test" })).rejects.toThrow("altnames");
  await expect(version(authority.root, { proxyUrl, server: secure.replace("0.0.0.0", "127.0.0.1") })).rejects.toThrow(
    "altnames",
  );
});

test("a proxy may itself speak TLS, under the private authority", async () => {
  const tlsProxy = await startProxy({ tls: authority.server });
  vi.stubEnv("HTTPS_PROXY", beyondProxy(tlsProxy.url));
  vi.stubEnv("SSL_CERT_FILE", authority.root);
  expect(await get(secure)).toContain("token");
  expect(tlsProxy.seen).toHaveLength(1);
});

test("a proxy may speak SOCKS5", async () => {
  const ports: number[] = [];
  const socksStandIn = createTcpServer(async (client) => {
    await once(client, "data");
    client.write(Buffer.of(5, 0));
    const [request] = (await once(client, "data")) as [Buffer];
    const port = request.readUInt16BE(request.length - 2);
    ports.push(port);
    tunnel(client, port, Buffer.of(5, 0, 0, 1, 0, 0, 0, 0, 0, 0));
  });
  await once(socksStandIn.listen(0, "127.0.0.1"), "listening");
  afterFile(() => void socksStandIn.close());
  vi.stubEnv("HTTPS_PROXY", `socks5://127.0.0.1:${(socksStandIn.address() as AddressInfo).port}`);
  vi.stubEnv("SSL_CERT_FILE", authority.root);
  expect(await get(secure)).toContain("token");
  expect(ports).toEqual([Number(new URL(secure).port)]);
});

test("a proxy's refusal is not taken for the server's answer, and its password is not shown", async () => {
  const client = new KubeClient({ server: secure, user: {} }, { HTTPS_PROXY: proxy.url.replace("://", "://me:old@") });
  await expect(client.request({ path: "/version" })).rejects.toMatchObject({
    status: 0,
    message: `the Kubernetes API at ${secure} cannot be reached: the proxy ${new URL(proxy.url).host} refused the connection with 407`,
  });
});

test("an abort ends a request whose proxy never answers", async () => {
  const stop = new AbortController();
  const silent = createServer().on("connect", (_request, socket) => {
    afterFile(() => void socket.destroy());
    stop.abort(new Error("enough"));
  });
  vi.stubEnv("HTTPS_PROXY", await listenOnLoopback(silent));
  await expect(httpRequest(secure, { signal: stop.signal })).rejects.toThrow("enough");
});

test("a redirect takes credentials to the same origin only, and never turns a POST into a GET", async () => {
  vi.stubEnv("SSL_CERT_FILE", authority.root);
  const request = { headers: { authorization: "Bearer t" }, signal };
  const away = `/302/${encodeURIComponent(`${plain}/end`)}`;
  (await followingRedirects(`${secure}/301/${encodeURIComponent(away)}`, request)).body.destroy();
  expect(received.map(({ authorization }) => authorization)).toEqual(["Bearer t", "Bearer t", undefined]);
  const posted = await followingRedirects(secure + away, { ...request, method: "POST" });
  posted.body.destroy();
  expect(posted.status).toBe(302);
});
