/** Chromium, through a real nginx with TLS, to the daemon and a real OpenID provider. */
import type { Page } from "playwright-core";
import { beforeAll, expect, it } from "vitest";
import { singleSignOn, startProvider } from "../server/provider.ts";
import { BACKEND, type Served, serve } from "../server/served.ts";
import { buildDashboard, createRepository, freePort } from "../support/index.ts";
import { openBrowser, type Visitor } from "./browser.ts";
import { startNginx } from "./nginx.ts";

let daemon: Served;
let site: string;

beforeAll(async () => {
  buildDashboard();
  const port = await freePort();
  site = `https://127.0.0.1:${port}`;
  const issuer = `http://127.0.0.1:${await freePort()}`;
  const { args, env } = singleSignOn(issuer);
  const repo = createRepository({ "a/main.tf": BACKEND, "holdfast.yaml": "stacks: [{ match: a, apply: manual }]" });
  daemon = await serve(repo.dir, { args: [...args, "--url", site], env });
  await Promise.all([startNginx(port, daemon.url), startProvider(issuer, site), daemon.reaches("a", "manual")]);
});

const visit = (): Promise<Visitor> => openBrowser({ ignoreHTTPSErrors: true });
const follow = (page: Page, name: string): Promise<void> => page.getByRole("link", { name }).click();
const press = (page: Page, name: string): Promise<void> => page.getByRole("button", { name, exact: true }).click();
const signedInAs = (page: Page, user: string): Promise<void> => page.getByText(`Signed in as ${user}`).waitFor();

async function leaveForProvider(page: Page, path: string): Promise<void> {
  await page.goto(site + path);
  await follow(page, "Sign in with single sign-on");
  await page.locator("[name=login]").waitFor();
}

async function logIn(page: Page, login: string): Promise<void> {
  await page.locator("[name=login]").fill(login);
  await page.locator("[name=password]").fill("any");
  await press(page, "Sign-in");
  // The provider asks for consent once in each of its sessions.
  const consent = page.getByRole("button", { name: "Continue" });
  await consent.or(page.locator("#root > *")).first().waitFor();
  if (!page.url().startsWith(site)) await consent.click();
  await page.waitForURL((url) => url.origin === site);
}

it("signs in from two tabs at once, which then both act and follow live, and signs out of both", async () => {
  const { page: first, mishaps } = await visit();
  const second = await first.context().newPage();
  await leaveForProvider(first, "/stack?path=a");
  await leaveForProvider(second, "/activity?tab=audit");
  await logIn(first, "operator");
  await signedInAs(first, "operator");
  const cookies = (await first.context().cookies(site)).filter(({ name }) => name.includes("holdfast"));
  expect(cookies.map(({ name, secure, httpOnly }) => [name.slice(0, 7), secure, httpOnly])).toEqual([
    ["__Host-", true, true],
    ["__Host-", true, true],
  ]);
  await first.evaluate(`{
    window.alerts = [];
    const note = () => document.querySelectorAll("[role=alert]").forEach((one) => alerts.push(one.textContent));
    new MutationObserver(note).observe(document.body, { childList: true, subtree: true });
  }`);
  await logIn(second, "operator");
  await signedInAs(second, "operator");
  expect([first.url(), second.url()]).toEqual([`${site}/stack?path=a`, `${site}/activity?tab=audit`]);
  const cookie = cookies.map(({ name, value }) => `${name}=${value}`).join("; ");
  expect((await fetch(`${daemon.url}/api/fleet`, { headers: { cookie } })).status, "the replaced session").toBe(401);

  // The first tab's stream was the replaced session's, so this shows that it has taken up the new one.
  await daemon.post("/api/pause", { stack: "a" });
  await press(first, "Resume");
  await first.getByRole("button", { name: "Pause" }).waitFor();
  await second.getByRole("row", { name: /^resume .*operator/ }).waitFor();
  expect(await first.evaluate("alerts")).toEqual([]);

  await press(second, "Sign out");
  await first.getByRole("heading", { name: "Sign in to Holdfast" }).waitFor();
  expect(mishaps).toEqual([]);
});

it("keeps a long shared link through a cancelled sign-in, an account with no role, and a switch of account", async () => {
  const { page, mishaps } = await visit();
  const path = `/activity?tab=audit&q=${"x".repeat(1000)}#${"y".repeat(470)}`;
  await leaveForProvider(page, path);
  await follow(page, "Cancel");
  await page.getByRole("alert").getByText("The sign-in was cancelled").waitFor();
  expect(page.url()).toBe(site + path);

  await follow(page, "Sign in with single sign-on");
  await logIn(page, "guest");
  await page.getByRole("alert").getByText("in none of the groups").waitFor();
  expect(page.url()).toBe(site + path);
  await page.reload();
  await page.getByRole("heading", { name: "Sign in to Holdfast" }).waitFor();
  expect(await page.getByRole("alert").count()).toBe(0);

  await follow(page, "Use another account");
  await logIn(page, "reader");
  await signedInAs(page, "reader");
  expect(page.url()).toBe(site + path);
  expect(mishaps).toEqual([]);
});

it("checks an action's origin, and passes on a large webhook delivery", async () => {
  const { page } = await visit();
  await leaveForProvider(page, "/");
  await logIn(page, "operator");
  const { csrf } = await (await page.request.get(`${site}/api/session`)).json();
  const resume = async (origin: string): Promise<number> => {
    const headers = { origin, "x-csrf-token": csrf };
    return (await page.request.post(`${site}/api/resume`, { data: { stack: "a" }, headers })).status();
  };
  expect([await resume(site), await resume("https://elsewhere.example")]).toEqual([200, 403]);
  const delivery = await page.request.post(`${site}/webhook`, { data: "x".repeat(2 * 1024 * 1024) });
  expect(await delivery.json(), "the daemon's own answer").toHaveProperty("error");
});
