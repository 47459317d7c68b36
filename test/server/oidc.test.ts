import { beforeAll, expect, test } from "vitest";
import { createRepository, freePort } from "../support/index.ts";
import { singleSignOn, startProvider } from "./provider.ts";
import { BACKEND, type Served, serve } from "./served.ts";

let daemon: Served;
let issuer: string;

beforeAll(async () => {
  issuer = `http://127.0.0.1:${await freePort()}`;
  const origin = createRepository({ "a/main.tf": BACKEND, "holdfast.yaml": "stacks: [{ match: a, apply: manual }]" });
  daemon = await serve(origin.dir, singleSignOn(issuer));
  await daemon.reaches("a", "manual");
});

/** Keeps cookies, and follows no redirect by itself. */
function visitor(): (url: string, init?: RequestInit) => Promise<Response> {
  const jar = new Map<string, string>();
  return async (url, init) => {
    const headers = { ...init?.headers, cookie: [...jar.values()].join("; ") };
    const response = await fetch(url, { ...init, headers, redirect: "manual" });
    for (const line of response.headers.getSetCookie()) jar.set(line.split("=")[0] ?? "", line.split(";")[0] ?? "");
    return response;
  };
}

const locationOf = (response: Response): string => new URL(response.headers.get("location") ?? "", response.url).href;

/** Fills in the provider's forms, and gives the address that it sends the visitor back to. */
async function visitProvider(visit: ReturnType<typeof visitor>, login: string, next = "/"): Promise<string> {
  let url = locationOf(await visit(`${daemon.url}/auth/login?${new URLSearchParams({ next })}`));
  const prompts = ["login", "consent"];
  while (url.startsWith(issuer)) {
    const form = url.includes("/interaction/") && { prompt: prompts.shift() ?? "", login, password: "any" };
    url = locationOf(await visit(url, form ? { method: "POST", body: new URLSearchParams(form) } : {}));
  }
  return url;
}

async function sessionOf(visit: ReturnType<typeof visitor>): Promise<{ signedIn: boolean; csrf: string }> {
  return (await (await visit(`${daemon.url}/api/session`)).json()) as { signedIn: boolean; csrf: string };
}

test("says so while the provider is down, and finds it once it is up", async () => {
  const login = async (): Promise<string> => locationOf(await visitor()(`${daemon.url}/auth/login`));
  expect(await login()).toBe(`${daemon.url}/?signin=failed`);
  await startProvider(issuer, daemon.url);
  expect(await login()).toMatch(new RegExp(`^${issuer}/auth.*code_challenge_method=S256`));
});

test.each([
  ["operator", "approver", 200],
  ["reader", "viewer", 403],
])("gives %s the role %s, and brings them to the page that they asked for", async (user, role, status) => {
  const visit = visitor();
  const landing = await visit(await visitProvider(visit, user, "/stack?path=a"));
  expect(locationOf(landing)).toBe(`${daemon.url}/stack?path=a`);
  const session = await sessionOf(visit);
  expect(session).toMatchObject({ signedIn: true, user, role });

  const pause = { method: "POST", body: '{"stack":"a"}', headers: { "X-CSRF-Token": session.csrf } };
  expect((await visit(`${daemon.url}/api/pause`, pause)).status).toBe(status);
  expect((await daemon.get("/api/audit", { limit: 2 })).entries).toMatchObject([
    { user, action: "pause" },
    { user, action: "sign-in", outcome: "done" },
  ]);
});

test("turns away someone who is in no group with a role", async () => {
  const visit = visitor();
  expect(locationOf(await visit(await visitProvider(visit, "guest")))).toBe(`${daemon.url}/?signin=no-role`);
  expect(await sessionOf(visit)).toEqual({ signedIn: false, oidc: true });
  expect((await daemon.get("/api/audit")).entries[0]).toMatchObject({ user: "guest", outcome: "refused" });
});

test("does not finish a sign-in that another browser began", async () => {
  const callback = await visitProvider(visitor(), "operator");
  const other = visitor();
  expect(locationOf(await other(callback))).toBe(`${daemon.url}/?signin=expired`);
  await other(`${daemon.url}/auth/login`);
  expect(locationOf(await other(callback))).toBe(`${daemon.url}/?signin=failed`);
  expect((await sessionOf(other)).signedIn).toBe(false);
});

test("leads back to the page that was asked for when a sign-in fails, and never to an earlier refusal", async () => {
  const visit = visitor();
  const callback = await visitProvider(visit, "operator", "/stack?path=a&signin=no-role");
  expect(locationOf(await visitor()(callback))).toBe(`${daemon.url}/stack?path=a&signin=expired`);
  expect(locationOf(await visit(callback))).toBe(`${daemon.url}/stack?path=a`);
  expect(locationOf(await visit(callback))).toBe(`${daemon.url}/stack?path=a&signin=failed`);
});

test("signs out of both sessions of two tabs that came back at the same moment", async () => {
  const visit = visitor();
  const marked = await visit(`${daemon.url}/api/session`);
  const cookieOf = (response: Response): string => response.headers.get("set-cookie")?.split(";")[0] ?? "";
  const callbacks = [await visitProvider(visit, "operator"), await visitProvider(visit, "operator")];
  const sessions = await Promise.all(
    callbacks.map((url) => fetch(url, { headers: { cookie: cookieOf(marked) }, redirect: "manual" }).then(cookieOf)),
  );
  const ask = async (cookie = ""): Promise<{ signedIn: boolean; csrf: string }> =>
    sessionOf((url) => fetch(url, { headers: { cookie } }));
  expect(await Promise.all(sessions.map(ask))).toMatchObject([{ signedIn: true }, { signedIn: true }]);

  const headers = { cookie: sessions[1] ?? "", "X-CSRF-Token": (await ask(sessions[1])).csrf };
  await fetch(`${daemon.url}/api/session/end`, { method: "POST", headers });
  expect(await Promise.all(sessions.map(ask))).toMatchObject([{ signedIn: false }, { signedIn: false }]);
});

test.each(["//elsewhere.example", "/\\elsewhere.example", "/.//elsewhere.example", "https://elsewhere.example"])(
  "stays on its own site when asked to go on to %s",
  async (next) => {
    const visit = visitor();
    expect(new URL(locationOf(await visit(await visitProvider(visit, "reader", next)))).origin).toBe(daemon.url);
  },
);
