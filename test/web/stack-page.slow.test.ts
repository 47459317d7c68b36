import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Locator, Page } from "playwright-core";
import { afterEach, beforeAll, expect, it } from "vitest";
import { BACKEND, checkpoint, outcomes, type Served, serve, stackRunning, TOKEN } from "../server/served.ts";
import { buildDashboard, createRepository, type TestRepository, temporaryDirectory } from "../support/index.ts";
import { openBrowser } from "./browser.ts";

const outside = join(temporaryDirectory(), "word");
/** Its plan also depends on a file that is none of its inputs. */
const vault = (note: string): string => `${BACKEND}data "local_file" "word" {
  filename = base64decode("${Buffer.from(outside).toString("base64")}")
}
resource "terraform_data" "note" {
  input = "${note} \${data.local_file.word.content}"
}
`;

let repo: TestRepository;
let daemon: Served;
let page: Page;
let mishaps: string[];

const button = (name: string): Locator => page.getByRole("button", { name, exact: true });
const state = (): Promise<string> => page.getByRole("status", { name: "State" }).innerText();
const tab = (): Promise<string> => page.locator("nav[aria-label=Stack] [aria-current]").innerText();
const panel = (): Promise<string> => page.locator(".stack-tabs .panel").innerText();
const visit = (query: Record<string, string>): Promise<unknown> =>
  page.goto(`${daemon.url}/stack?${new URLSearchParams(query)}`);

async function plan(): Promise<void> {
  await button("Plan").click();
  await page.getByText("nothing was applied").waitFor();
}

async function applyPlan(): Promise<void> {
  await button("Apply this plan").click();
  await button("Apply").click();
}

beforeAll(async () => {
  buildDashboard();
  writeFileSync(outside, "one");
  repo = createRepository({
    "holdfast.yaml": "stacks: [{ match: vault, apply: manual }]\n",
    "app/main.tf": stackRunning("1"),
    "vault/main.tf": vault("first"),
  });
  daemon = await serve(repo.dir);
  ({ page, mishaps } = await openBrowser());
  await daemon.reaches("app", "converged");
  await page.goto(`${daemon.url}/#token=${TOKEN}`);
  await page.getByRole("table", { name: "Stacks" }).waitFor();
});

afterEach(() => expect(mishaps).toEqual([]));

it("plans a manual stack without applying it, until its inputs change, and applies the plan that was seen", async () => {
  const first = repo.git("rev-parse", "HEAD").slice(0, 8);
  const before = await daemon.get("/api/stacks");
  await visit({ path: "vault" });
  await plan();
  expect(await panel()).toMatch(new RegExp(`1 to create.*${first}`, "s"));
  expect(await daemon.get("/api/stacks")).toEqual(before);
  expect(existsSync(join(daemon.data, "clone/vault/terraform.tfstate"))).toBe(false);
  const stale = (await daemon.get("/api/stack", { path: "vault" })).preview?.id ?? "";

  const second = repo.commit({ "vault/main.tf": vault("second") }).slice(0, 8);
  await page.getByText("There is no plan of this stack as it is now").waitFor();
  expect(await panel()).toContain(`An earlier run was of ${first}`);
  expect(await button("Apply this plan").count()).toBe(0);
  await expect(daemon.post("/api/apply", { stack: "vault", run: stale })).rejects.toThrow(/409.*not the current plan/);

  await plan();
  expect(await panel()).toContain(second);
  await applyPlan();
  await daemon.reaches("vault", "converged");
});

it("holds a manual stack whose plan is no longer the one that was seen", async () => {
  await daemon.reaches("vault", "manual", repo.commit({ "vault/main.tf": vault("third") }));
  await visit({ path: "vault" });
  await plan();
  expect(await panel()).toContain('"third one"');
  writeFileSync(outside, "two");
  await applyPlan();
  await expect.poll(state).toBe("held");
  await page.getByRole("region", { name: "Why" }).getByText("the plan has changed since a person asked").waitFor();
  await expect.poll(panel).toContain('"third two"');
  expect((await outcomes(daemon, "vault")).filter((outcome) => outcome === "applied")).toHaveLength(1);
});

it("plans a paused stack, and refuses what is not one stack", async () => {
  await daemon.post("/api/pause", { stack: "app" });
  await daemon.reaches("app", "pending", repo.commit({ "app/main.tf": stackRunning("2") }));
  await visit({ path: "app" });
  await plan();
  expect([await state(), await panel()]).toEqual(["pending", expect.stringContaining("1 to replace")]);
  await expect(daemon.post("/api/plan", { stack: "*" })).rejects.toThrow(/409.*not the id of one stack/);
  await expect(daemon.post("/api/plan", { stack: "ap" })).rejects.toThrow(/409/);
});

it("stays on the log when a run ends", async () => {
  const apply = checkpoint();
  const revision = repo.commit({ "app/main.tf": stackRunning("3", `echo half-$((40 + 2)); ${apply.command}`) });
  await daemon.reaches("app", "pending", revision);
  await daemon.post("/api/resume", { stack: "app" });
  await apply.reached();
  await visit({ path: "app" });
  const log = await page.getByRole("log").filter({ hasText: "half-42" }).elementHandle();
  apply.release();
  await expect.poll(state).toBe("converged");
  await expect.poll(panel).toMatch(/^applied.*half-42/s);
  expect([await tab(), await log?.isVisible()]).toEqual(["Log", true]);
});

it("does not find one stack's run under another's name", async () => {
  const id = (await daemon.get("/api/stack", { path: "vault" })).run?.id ?? "";
  await visit({ path: "app", run: id });
  await page.getByText("This run was not found").waitFor();
  expect(await panel()).not.toContain("terraform_data.note");
  await expect(daemon.get("/api/run", { id, stack: "app" })).rejects.toThrow(/^404/);
  expect((await daemon.get("/api/run", { id, stack: "vault" })).run.id).toBe(id);
});

it("shows a syntax error with its line, and the run before it only as an earlier one", async () => {
  const good = repo.git("rev-parse", "HEAD").slice(0, 8);
  await daemon.reaches("app", "failed", repo.commit({ "app/main.tf": `${BACKEND}locals {\n  a = \n}\n` }));
  await visit({ path: "app", tab: "log" });
  await page.getByText("There is no run of this stack as it is now").waitFor();
  const why = await page.getByRole("region", { name: "Why" }).innerText();
  expect(why).toMatch(/cannot be read.*app\/main\.tf:5/s);
  expect(why).not.toContain("last run failed");
  expect(await page.getByRole("log").count()).toBe(0);

  await page.getByRole("link", { name: "An earlier run" }).click();
  await page.getByRole("log").waitFor();
  expect(await page.getByRole("alert").innerText()).toMatch(new RegExp(`This is an earlier run.*${good}`, "s"));
});
