import type { Locator, Page } from "playwright-core";
import { afterEach, beforeAll, expect, it } from "vitest";
import { BACKEND, checkpoint, type Served, serve, stackRunning, TOKEN } from "../server/served.ts";
import { buildDashboard, createRepository, type TestRepository } from "../support/index.ts";
import { openBrowser } from "./browser.ts";

const MARKUP = '<img src=x onerror=alert(1)>&amp;"';
const ODD = "stacks/<img src=x onerror=alert(1)> & #?+%20";
const VIEWER_TOKEN = "a-token-that-can-only-look-at-the-fleet";
const holding = (input: string): string =>
  `${BACKEND}resource "terraform_data" "note" {\n  input = ${JSON.stringify(input)}\n}\n`;

let repo: TestRepository;
let daemon: Served;
let page: Page;
let mishaps: string[];

const stackUrl = (path: string): string => `${daemon.url}/stack?${new URLSearchParams({ path })}`;
const rows = (on: Page): Promise<string[]> =>
  on.getByRole("table", { name: "Stacks" }).getByRole("link").allInnerTexts();
const button = (name: string, within: Page | Locator = page): Locator =>
  within.getByRole("button", { name, exact: true });
const state = (): Promise<string> => page.getByRole("status", { name: "State" }).innerText();

beforeAll(async () => {
  buildDashboard();
  repo = createRepository({
    "holdfast.yaml":
      "stacks:\n  - { match: stacks/app, dependsOn: stacks/base }\n  - { match: 'stacks/<*', apply: approve }\n",
    "stacks/base/main.tf": BACKEND,
    "stacks/app/main.tf": stackRunning("1"),
    "stacks/broken/main.tf": `${BACKEND}locals {\n  a = \n}\n`,
  });
  repo.commit({ [`${ODD}/main.tf`]: holding(MARKUP) }, MARKUP);
  daemon = await serve(repo.dir, { env: { HOLDFAST_VIEWER_TOKEN: VIEWER_TOKEN } });
  ({ page, mishaps } = await openBrowser());
  await daemon.reaches("stacks/app", "converged");
  await daemon.reaches(ODD, "held");
  await daemon.reaches("stacks/broken", "failed");
  await page.goto(`${daemon.url}/#token=${TOKEN}`);
  await page.getByRole("table", { name: "Stacks" }).waitFor();
});

afterEach(() => expect(mishaps).toEqual([]));

it("drops the token from the address, and leads with what needs a person", async () => {
  expect(page.url()).toBe(`${daemon.url}/`);
  expect(await page.getByRole("heading", { level: 1 }).innerText()).toBe("2 stacks need a person");
  const matters = await page.getByRole("region", { name: "Needs a person" }).getByRole("listitem").allInnerTexts();
  expect(matters).toEqual([expect.stringMatching(/^held/), expect.stringMatching(/^failed.*main\.tf:5/s)]);
  expect(await rows(page)).toEqual([ODD, "stacks/broken", "stacks/app", "stacks/base"]);
});

it("shows markup in a stack's name, a commit message and a plan as text", async () => {
  await page.getByRole("table", { name: "Stacks" }).getByRole("link", { name: ODD }).click();
  await page.getByText("terraform_data.note").click();
  expect(await page.getByRole("heading", { level: 1 }).innerText()).toBe(ODD);
  expect(await page.getByText(MARKUP, { exact: true }).count()).toBe(1);
  await expect.poll(() => page.getByRole("insertion").allInnerTexts()).toContain(JSON.stringify(MARKUP));
  expect(await page.locator("main img").count()).toBe(0);
  for (const name of ["Log", "Inputs", "Graph", "Activity"]) {
    await page.getByRole("link", { name, exact: true }).click();
    await page.locator(".panel").getByText("onerror=alert(1)").first().waitFor();
    expect(await page.locator("main img").count()).toBe(0);
  }
});

it("can be searched and navigated by keyboard alone", async () => {
  const press = async (...keys: string[]): Promise<void> => {
    for (const key of keys) await page.keyboard.press(key);
  };
  await press("g", "d");
  await page.getByRole("region", { name: "Not checked" }).getByRole("link", { name: "stacks/broken" }).waitFor();
  expect(await page.getByText("No drift was found").count()).toBe(0);
  await press("/");
  await page.keyboard.type("converged");
  await expect.poll(() => rows(page)).toEqual(["stacks/app", "stacks/base"]);
  await press("Enter", "j", "Enter");
  await page.getByRole("heading", { name: "stacks/base" }).waitFor();
  await press("?");
  await page.getByRole("dialog", { name: "Keyboard" }).waitFor();
  await press("Escape");
  await page.goBack();
  await expect.poll(() => page.getByRole("searchbox").inputValue()).toBe("converged");
  await press("k");
  await expect.poll(() => page.locator(":focus").innerText()).toBe("stacks/app");
});

it("shows a shared link's view after signing in, fits a phone, and lets a viewer change nothing", async () => {
  await button("converged 2").click();
  await page.getByRole("searchbox").fill("app");
  const { page: other } = await openBrowser({ viewport: { width: 360, height: 700 } });
  await other.goto(page.url());
  await other.getByLabel("Token").fill("wrong");
  await button("Sign in", other).click();
  await other.getByRole("alert").waitFor();
  await other.getByLabel("Token").fill(VIEWER_TOKEN);
  await button("Sign in", other).click();
  await expect.poll(() => rows(other)).toEqual(["stacks/app"]);
  const overflows = (): Promise<unknown> => other.evaluate("document.documentElement.scrollWidth > innerWidth");
  expect(await overflows()).toBe(false);

  await other.goto(`${daemon.url}/?q=img`);
  const [name, cell] = await Promise.all(
    (["link", "cell"] as const).map((role) => other.getByRole("table").getByRole(role, { name: ODD }).boundingBox()),
  );
  expect(name?.x, "a name that is too long wraps").toBeGreaterThanOrEqual(cell?.x ?? Infinity);

  await other.goto(stackUrl(ODD));
  expect(await button("Approve", other).isDisabled()).toBe(true);
  expect(await overflows()).toBe(false);
});

it("draws a stack's dependencies to its left, and brings out the lines of a box", async () => {
  await page.goto(stackUrl("stacks/app"));
  await page.getByRole("link", { name: "Show in the graph" }).click();
  const graph = page.getByRole("region", { name: "Dependency graph" }).getByRole("listitem");
  await expect.poll(() => graph.allInnerTexts()).toEqual(["base", "app"]);
  const [base, app] = await Promise.all((await graph.all()).map((node) => node.boundingBox()));
  expect(base?.x).toBeLessThan(app?.x ?? 0);
  const broughtOut = (): Promise<number> => page.locator(".drawing .active rect").count();
  await graph.first().hover();
  await expect.poll(broughtOut).toBe(2);
  await page.getByRole("heading", { level: 1 }).hover();
  await expect.poll(broughtOut).toBe(0);
  await page.keyboard.press("j");
  await expect.poll(broughtOut).toBe(2);
});

it("withdraws its question when a newer plan arrives, and applies the plan that is then approved", async () => {
  await page.goto(stackUrl(ODD));
  await button("Approve").click();
  await page.getByRole("dialog").waitFor();
  const revision = repo.commit({ [`${ODD}/main.tf`]: holding("a newer plan") });
  await page.locator(".panel-top").getByText(revision.slice(0, 8)).waitFor();
  expect(await page.getByRole("dialog").count()).toBe(0);
  await expect.poll(state).toBe("held");

  await button("Approve").click();
  await button("Approve and apply").click();
  await expect.poll(state).toBe("converged");
});

it("pauses a stack, and follows its log live once it is resumed", async () => {
  await page.goto(stackUrl("stacks/app"));
  await button("Pause").click();
  await button("Resume").waitFor();
  const apply = checkpoint();
  repo.commit({ "stacks/app/main.tf": stackRunning("2", `echo half-$((40 + 2)); ${apply.command}`) });
  await expect.poll(state).toBe("pending");
  await button("Resume").click();
  await page.getByRole("log").getByText("half-42").waitFor();
  await expect.poll(state).toBe("running");
  apply.release();
  await expect.poll(state).toBe("converged");
  await page.getByRole("link", { name: "History" }).click();
  await expect.poll(() => page.getByRole("row", { name: /^applied/ }).count()).toBe(2);
});

it("shows what each action of the audit trail was done to, once, on a phone as on a desk", async () => {
  await page.goto(`${daemon.url}/activity?tab=audit`);
  const paused = page.getByRole("row", { name: /^pause/ });
  const desk = page.viewportSize() ?? { width: 1280, height: 720 };
  for (const size of [{ width: 360, height: 700 }, desk]) {
    await page.setViewportSize(size);
    await expect.poll(() => paused.getByText("stacks/app", { exact: true }).filter({ visible: true }).count()).toBe(1);
    expect(await page.evaluate("document.documentElement.scrollWidth > innerWidth")).toBe(false);
  }
});

it("says what is wrong: no such stack, bad settings, no daemon", async () => {
  await page.goto(stackUrl("stacks/gone"));
  await page.getByText("There is no stack stacks/gone").waitFor();
  await page.getByRole("link", { name: "Fleet", exact: true }).click();
  repo.commit({ "holdfast.yaml": "paralelism: 2\n" });
  await expect
    .poll(() => page.getByRole("alert").allInnerTexts())
    .toEqual([expect.stringMatching(/paralelism.*Still in force/s)]);
  await daemon.process.kill();
  await page.getByText("The daemon does not answer", { exact: true }).waitFor();
  expect(await rows(page)).toHaveLength(4);
});
