import { createHmac } from "node:crypto";
import { once } from "node:events";
import { readFileSync, statSync } from "node:fs";
import { type IncomingMessage, request } from "node:http";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import type { Actions, Reads, Session } from "../../src/server/api-types.ts";
import { Sessions } from "../../src/server/auth/sessions.ts";
import { buildDashboard, createRepository, eventually, holdfast, temporaryDirectory } from "../support/index.ts";
import { BACKEND, type Served, serve, TOKEN } from "./served.ts";

const VIEWER = "short-viewer";
const SECRET = "the-webhook-secret";
const READS: Record<Exclude<keyof Reads, "/api/session">, string> = {
  "/api/stacks": "",
  "/api/fleet": "",
  "/api/stack": "?path=app",
  "/api/runs": "",
  "/api/resource": "?address=terraform_data.step",
  "/api/run": "?id=none",
  "/api/drift": "",
  "/api/drift/fix": "",
  "/api/audit": "",
};
const ACTIONS: { [Route in Exclude<keyof Actions, `/api/session${string}`>]: Actions[Route]["body"] } = {
  "/api/approve": { id: "0000" },
  "/api/sync": {},
  "/api/pause": { stack: "app" },
  "/api/resume": { stack: "app" },
  "/api/drift/check": {},
  "/api/drift/pull-request": {},
  "/api/keep/pull-request": {},
};

const origin = createRepository({ "app/main.tf": BACKEND, "holdfast.yaml": "stacks: [{ match: '*', apply: manual }]" });
let daemon: Served;

beforeAll(async () => {
  buildDashboard();
  const env = { HOLDFAST_VIEWER_TOKEN: VIEWER, HOLDFAST_WEBHOOK_SECRET: SECRET };
  daemon = await serve(origin.dir, { env, args: ["--poll", "1h", "--allow-host", "holdfast.ops.svc"] });
  await daemon.reaches("app", "manual");
});

type Headers = Record<string, string>;
const ONE_USE = { Connection: "close" };
const bearer = (token: string): Headers => ({ Authorization: `Bearer ${token}` });
const get = (path: string, headers: Headers = {}): Promise<Response> =>
  fetch(daemon.url + path, { headers: { ...ONE_USE, ...headers } });
const post = (path: string, body: unknown, headers: Headers = {}): Promise<Response> =>
  fetch(daemon.url + path, {
    method: "POST",
    headers: { ...ONE_USE, ...headers },
    body: typeof body === "string" ? body : JSON.stringify(body),
  });

async function signIn(): Promise<{ cookie: string; csrf: string; setCookie: string }> {
  const response = await post("/api/session", { token: TOKEN });
  const { csrf } = (await response.json()) as Session & { signedIn: true };
  const setCookie = response.headers.get("set-cookie") ?? "";
  return { cookie: setCookie.split(";")[0] ?? "", csrf, setCookie };
}

test("gives no data and takes no action without sign-in", async () => {
  for (const route of [...Object.keys(READS), "/api/events", "/metrics", "/api/unknown"]) {
    expect((await get(route)).status, route).toBe(401);
  }
  for (const [route, body] of Object.entries(ACTIONS)) expect((await post(route, body)).status, route).toBe(401);
  expect(await (await get("/api/session")).json()).toEqual({ signedIn: false, oidc: false });
  expect(await (await get("/healthz")).json()).toEqual({ status: "ok" });
});

test("lets a viewer read everything and change nothing, and records the attempts", async () => {
  for (const [route, query] of Object.entries({ ...READS, "/metrics": "" })) {
    expect((await get(route + query, bearer(VIEWER))).status, route).toBe(route === "/api/run" ? 404 : 200);
  }
  for (const [route, body] of Object.entries(ACTIONS)) {
    expect((await post(route, body, bearer(VIEWER))).status, route).toBe(403);
  }
  const { entries } = await daemon.get("/api/audit");
  expect(entries.at(-1)).toMatchObject({ user: "viewer-token", action: "approve", target: "0000", outcome: "refused" });
  expect(entries).toHaveLength(Object.keys(ACTIONS).length);
});

test("documents every route", () => {
  const page = readFileSync(new URL("../../docs/api.md", import.meta.url), "utf8");
  for (const route of Object.keys(READS)) expect(page).toMatch(new RegExp(`\`GET ${route}[\`?[]`));
  for (const route of Object.keys(ACTIONS)) expect(page).toContain(`\`POST ${route}\``);
});

test("a session acts only with its CSRF token, and only from the dashboard's own origin", async () => {
  const { cookie, csrf, setCookie } = await signIn();
  expect(setCookie).toMatch(/HttpOnly; SameSite=Lax/);
  const pause = async (headers: Headers): Promise<number> =>
    (await post("/api/pause", { stack: "app" }, { cookie, ...headers })).status;
  expect(await pause({})).toBe(403);
  expect(await pause({ "X-CSRF-Token": (await signIn()).csrf })).toBe(403);
  expect(await pause({ "X-CSRF-Token": csrf, Origin: "http://elsewhere.example" })).toBe(403);
  expect((await post("/api/session", { token: TOKEN }, { Origin: "null" })).status).toBe(403);
  expect((await daemon.get("/api/stack", { path: "app" })).paused).toBeUndefined();

  expect(await pause({ "X-CSRF-Token": csrf, Origin: daemon.url })).toBe(200);
  expect((await daemon.get("/api/stack", { path: "app" })).paused).toMatchObject({ by: "token" });
  const [entry] = (await daemon.get("/api/audit", { limit: 1 })).entries;
  expect(entry).toMatchObject({ user: "token", action: "pause", target: "app", outcome: "done", address: "127.0.0.1" });
  await daemon.post("/api/resume", { stack: "app" });
});

test.each([
  ["signing out", "/api/session/end", {}],
  ["a second sign-in", "/api/session", { token: TOKEN }],
])("%s ends the session and its event stream, and no other browser's", async (_what, route, body) => {
  const [{ cookie, csrf }, other] = [await signIn(), await signIn()];
  const stream = (await get("/api/events", { cookie })).text();
  await post(route, body, { cookie, "X-CSRF-Token": csrf });
  expect((await get("/api/stacks", { cookie })).status).toBe(401);
  expect(await stream).toMatch(/data: \{"type":"signed-out"\}\n\n$/);
  expect((await get("/api/stacks", { cookie: other.cookie })).status).toBe(200);
});

test("a session outlives a restart, but neither its twelve hours nor a change of token", () => {
  const file = join(temporaryDirectory(), "sessions.json");
  const id = new Sessions(file, "key").begin({ user: "a", role: "viewer" }, 0);
  expect(readFileSync(file, "utf8")).not.toContain(id);
  expect(new Sessions(file, "key").find(id, 12 * 3_600_000 - 1)).toEqual({ user: "a", role: "viewer" });
  expect(new Sessions(file, "key").find(id, 12 * 3_600_000)).toBeUndefined();
  expect(new Sessions(file, "another key").find(id, 1)).toBeUndefined();
});

test("someone who signs in without end loses only their own sessions, and no viewer ends an approver's", () => {
  const file = join(temporaryDirectory(), "sessions.json");
  const sessions = new Sessions(file, "key");
  const approver = sessions.begin({ user: "ann", role: "approver" });
  const bystander = sessions.begin({ user: "bob", role: "viewer" });
  const eager = Array.from({ length: 1001 }, () => sessions.begin({ user: "ann", role: "viewer" }));

  const restarted = new Sessions(file, "key");
  expect([approver, bystander].map((id) => restarted.find(id)?.user)).toEqual(["ann", "bob"]);
  expect(eager.filter((id) => restarted.find(id))).toEqual(eager.slice(2));
});

test.each([
  ["rebound.example", 403],
  ["localhost.rebound.example", 403],
  ["localhost:9", 200],
  ["holdfast.ops.svc:7420", 200],
  ["[::1]:7420", 200],
])("answers a request for the host %s with %i", async (host, status) => {
  const response = await new Promise<IncomingMessage>((resolve) =>
    request(`${daemon.url}/api/stacks`, { headers: { host, ...bearer(TOKEN) } }, resolve).end(),
  );
  expect(response.resume().statusCode).toBe(status);
});

test.each([
  ["/api/sync", "{", 400, "the body is not JSON"],
  ["/api/sync", { stack: "app" }, 400, 'Unrecognized key: "stack"'],
  ["/api/sync", { stacks: [] }, 400, "body.stacks"],
  ["/api/sync", { stacks: ["ap"] }, 409, "did you mean app?"],
  ["/api/pause", { stack: "x".repeat(300_000) }, 413, "larger than 256 KiB"],
  ["/api/approve", { id: "deadbeef" }, 409, "deadbeef"],
  ["/api/drift/pull-request", {}, 409, "HOLDFAST_FORGE_TOKEN"],
])("refuses a bad request to %s with a reason (%#)", async (route, body, status, reason) => {
  const response = await post(route, body, bearer(TOKEN));
  expect(Object.values((await response.json()) as object).join(" ")).toContain(reason);
  expect(response.status).toBe(status);
});

test("does not claim to check a stack for drift that has not been applied", async () => {
  expect(await daemon.post("/api/drift/check", {})).toEqual({
    message: "checking 0 stacks for drift; not applied yet, so left out: app",
  });
});

test("refuses a body past the limit on every route that reads one, whether or not it says its length", async () => {
  const routes = [...Object.keys(ACTIONS), "/api/session", "/api/session/end", "/webhook"];
  for (const route of routes) {
    const length = (route === "/webhook" ? 5 * 1024 : 256) * 1024 + 1;
    for (const framing of [{ "Content-Length": length }, { "Transfer-Encoding": "chunked" }]) {
      const sending = request(daemon.url + route, { method: "POST", headers: { ...bearer(TOKEN), ...framing } });
      if ("Content-Length" in framing) sending.flushHeaders();
      else sending.write(Buffer.alloc(length));
      const [response] = (await once(sending, "response")) as [IncomingMessage];
      sending.destroy();
      expect(response.statusCode, `${route} ${Object.keys(framing)}`).toBe(413);
    }
  }
  expect((await get("/healthz", { Cookie: "x".repeat(16 * 1024) })).status).toBe(431);
});

test("viewers who hold every event stream of theirs leave the approvers' open", async () => {
  const stop = new AbortController();
  const listen = async (token: string): Promise<Response> =>
    fetch(`${daemon.url}/api/events`, { headers: bearer(token), signal: stop.signal });
  const streams = await Promise.all(Array.from({ length: 201 }, () => listen(VIEWER)));
  expect((await listen(TOKEN)).status).toBe(200);
  expect(streams.map(({ status }) => status).filter((status) => status !== 200)).toEqual([503]);
  stop.abort();
});

test("serves the dashboard at any address, under a policy that allows only its own files", async () => {
  const page = await get("/stack?path=app");
  expect(page.headers.get("content-security-policy")).toMatch(/default-src 'none'; script-src 'self';/);
  expect(page.headers.get("content-security-policy")).toContain("frame-ancestors 'none'");
  const script = /src="(\/assets\/.+?)"/.exec(await page.text())?.[1] ?? "";
  expect((await get(script)).headers.get("cache-control")).toContain("immutable");
  expect((await get("/assets/missing.js")).status).toBe(404);
  expect((await get("/assets/..%2f..%2fholdfast.js")).status).toBe(404);
});

test("fetches on a signed webhook delivery, and refuses any other", async () => {
  const body = '{"ref":"refs/heads/main"}';
  const sign = (secret: string): string => createHmac("sha256", secret).update(body).digest("hex");
  for (const headers of [{}, { "X-Gitea-Signature": sign("other") }, { "X-Gitlab-Token": "" }] as Headers[]) {
    expect((await post("/webhook", body, headers)).status).toBe(401);
  }
  expect((await post("/webhook", `${body} `, { "X-Gitea-Signature": sign(SECRET) })).status).toBe(401);

  for (const headers of [
    { "X-Hub-Signature-256": `sha256=${sign(SECRET)}` },
    { "X-Forgejo-Signature": sign(SECRET) },
    { "X-Gitlab-Token": SECRET },
  ] as Headers[]) {
    const pushed = origin.commit();
    expect((await post("/webhook", body, headers)).status).toBe(202);
    await eventually(async () => (await daemon.get("/api/stacks")).revision === pushed);
  }
});

test("slows down wrong tokens, without locking out one that is too long to guess", async () => {
  const wrong = await Promise.all(Array.from({ length: 30 }, () => get("/api/stacks", bearer("wrong"))));
  expect(new Set(wrong.map(({ status }) => status))).toEqual(new Set([401, 429]));
  expect(Number(wrong.find(({ status }) => status === 429)?.headers.get("retry-after"))).toBeGreaterThan(0);
  await eventually(async () => {
    await get("/api/stacks", bearer("wrong"));
    return (await get("/api/stacks", bearer(VIEWER))).status === 429;
  });
  expect((await get("/api/stacks", bearer(TOKEN))).status).toBe(200);
});

test("limits the rate of every route but the health check, for each caller alone", async () => {
  const refused = (send: () => Promise<Response>): Promise<unknown> =>
    eventually(async () => (await Promise.all(Array.from({ length: 20 }, send))).some(({ status }) => status === 429), {
      interval: 0,
    });
  const pages = ["/", "/assets/missing.js", "/auth/login", "/metrics", "/api/session", "/api/events"];
  for (const route of [...pages, ...Object.keys(READS)]) await refused(() => get(route));
  for (const route of [...Object.keys(ACTIONS), "/api/session/end", "/webhook"]) await refused(() => post(route, {}));
  expect((await get("/healthz")).status).toBe(200);

  await refused(() => post("/api/resume", {}, bearer(TOKEN)));
  expect((await get("/api/fleet", bearer(TOKEN))).status).toBe(200);
});

test("generates a token that only its owner can read, and keeps it out of the log", async () => {
  const { url, data, process } = await serve(origin.dir, { env: { HOLDFAST_TOKEN: undefined } });
  const token = readFileSync(join(data, "token"), "utf8").trim();
  expect(statSync(join(data, "token")).mode & 0o777).toBe(0o600);
  expect((await fetch(`${url}/api/fleet`, { headers: bearer(token) })).status).toBe(200);
  const { code, stdout, stderr } = await process.kill();
  expect(stdout + stderr).not.toContain(token);
  expect(code).toBe(0);
});

test.each([
  [["--listen", "nowhere"], "is not HOST:PORT"],
  [["--path", "../up"], "leaves the repository"],
  [["--oidc-issuer", "https://id.example.com", "--oidc-client-id", "holdfast"], "no group has a role"],
])("does not start with %s", async (flags, reason) => {
  const { code, stderr } = await holdfast(["serve", "--repo", origin.dir, "--data", temporaryDirectory(), ...flags]);
  expect(stderr).toContain(reason);
  expect(code).toBe(1);
});
