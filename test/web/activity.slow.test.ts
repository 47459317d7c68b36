import { writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Locator, Page } from "playwright-core";
import { afterEach, beforeAll, expect, it } from "vitest";
import { startGitea } from "../../lab/gitea.ts";
import { openLedger } from "../../src/ledger/open.ts";
import type { RunRecord } from "../../src/ledger/records.ts";
import { newId } from "../../src/run/run-id.ts";
import { runOf } from "../ledger/subjects.ts";
import { host } from "../server/forged.ts";
import { polls, type Served, serve, stackRunning, TOKEN } from "../server/served.ts";
import {
  afterFile,
  buildDashboard,
  createRepository,
  engineEnv,
  freePort,
  holdfast,
  temporaryDirectory,
} from "../support/index.ts";
import { openBrowser } from "./browser.ts";

const STACK = "clusters/production/europe-west-4/platform/observability/metrics-long-term-storage";
const APPROVER = "Maximiliane Oberhuber-Featherstonehaugh <maximiliane.oberhuber@platform.example.com>";
const AUTHOR = "<b>Bo</b>";

const repo = createRepository({
  "holdfast.yaml": "stacks: [{ match: '**', apply: approve }]\nforge: { kind: gitea }\n",
  [`${STACK}/main.tf`]: stackRunning("1"),
});
const data = temporaryDirectory();
let start: () => Promise<Served>;
let daemon: Served;
let site: string;
let page: Page;
let mishaps: string[];

const rows = (): Locator => page.locator("tbody").getByRole("row");
const approvals = (): Locator => page.getByRole("row", { name: /^approve/ });
const latestChange = (): Locator => page.getByRole("row", { name: /^(applied|approve)/ }).first();
const open = (path: string): Promise<unknown> => page.goto(daemon.url + path);

async function inClone(...args: string[]): Promise<void> {
  const { code, stderr } = await holdfast(["-C", join(data, "clone"), ...args]);
  expect(code, stderr).toBe(0);
}

/** Pushes a change, and gives its commit and the id of its hold. */
async function change(version: string): Promise<{ commit: string; id: string }> {
  repo.write({ [`${STACK}/main.tf`]: stackRunning(version) });
  repo.git("commit", "--all", "--author", "Ana Petrova <ana@example.com>", "--message", `Take version ${version}`);
  repo.git("push", "--quiet", "origin", "main");
  const commit = repo.git("rev-parse", "HEAD");
  return { commit, id: (await daemon.reaches(STACK, "held", commit)).approval ?? "" };
}

async function addRuns(amount: number, rest: (index: number) => Partial<RunRecord>): Promise<void> {
  const ledger = await openLedger({ kind: "embedded", file: join(data, "clone/.git/holdfast/ledger.db") }, {});
  for (let index = 0; index < amount; index++) await ledger.putRun(runOf(index, { id: newId(), ...rest(index) }), "");
  await ledger.close();
}

beforeAll(async () => {
  buildDashboard();
  const gitea = await startGitea(temporaryDirectory(), { env: engineEnv() });
  afterFile(() => gitea.stop());
  const { name } = await host(repo, gitea.admin);
  site = `${gitea.url}/${name}`;
  // As release 0.1 wrote them.
  const entry = { version: 1, at: "2025-03-04T05:06:07.000Z", action: "pause", outcome: "done", address: "10.0.0.7" };
  const lines = Array.from({ length: 260 }, (_, n) => JSON.stringify({ ...entry, user: `user-${n}.`, target: "old" }));
  writeFileSync(join(data, "audit.jsonl"), `${lines.join("\n")}\n`);
  const port = await freePort();
  start = () => serve(gitea.admin.remote(name), { data, port });
  daemon = await start();
  ({ page, mishaps } = await openBrowser({ locale: "en-GB", timezoneId: "Europe/Sofia" }));
  await open(`/activity?tab=audit#token=${TOKEN}`);
  await rows().first().waitFor();
});

afterEach(() => expect(mishaps).toEqual([]));

it("shows an approval as it is made, with its stack, guards, reasons and counts", async () => {
  const { approval: id = "" } = await daemon.reaches(STACK, "held");
  const { hold } = await daemon.get("/api/stack", { path: STACK });
  await daemon.post("/api/approve", { id });
  const text = await approvals().innerText();
  for (const part of [STACK, `approve ${hold?.objections[0]?.reason}`, "1 to create", id]) expect(text).toContain(part);
  await daemon.reaches(STACK, "converged");
});

it("shows approvals from the CLI once each, also one that was made and used while the daemon was down", async () => {
  await inClone("approve", (await change("2")).id, "--by", "bob");
  await approvals().getByText("bob with the CLI").waitFor();
  await daemon.reaches(STACK, "converged");

  const { id } = await change("3");
  await daemon.process.kill();
  await inClone("approve", id, "--by", APPROVER);
  await inClone("sync");
  daemon = await start();
  await approvals().getByText(APPROVER).waitFor();
  await polls(daemon);
  expect((await daemon.get("/api/audit", { query: "approve hold" })).entries).toMatchObject([
    { user: APPROVER, target: id, via: "cli", approved: { stacks: [STACK], run: { counts: { replace: 1 } } } },
    { user: "bob", via: "cli" },
    { user: "token", address: "127.0.0.1" },
  ]);
});

it("links a run's commits and authors to pages that the forge has, without the remote's credentials", async () => {
  await open("/activity");
  const commit = repo.git("rev-parse", "HEAD");
  const links = [commit.slice(0, 8), "Ana Petrova"].map((name) => latestChange().getByRole("link", { name }));
  const [ofCommit = "", ofAuthor = ""] = await Promise.all(
    links.map(async (one) => String(await one.getAttribute("href"))),
  );
  expect(ofCommit).toBe(`${site}/commit/${commit}`);
  expect(await (await fetch(ofCommit)).text()).toContain("Take version 3");
  const authored = await (await fetch(ofAuthor)).text();
  expect(["Take version 2", "Start the fleet"].map((subject) => authored.includes(subject))).toEqual([true, false]);
});

it("cuts nothing off, on a desk or a phone", async () => {
  const clipped = `[document.documentElement, ...document.querySelectorAll("tbody td")]
    .filter((one) => one.scrollWidth > one.clientWidth).map((one) => one.textContent)`;
  const lists = { "/activity": ["Take version 3", "1 to replace"], "/activity?tab=audit": ["1 to replace"] };
  for (const width of [390, 800, 1280]) {
    await page.setViewportSize({ width, height: 800 });
    for (const [path, parts] of Object.entries(lists)) {
      await open(path);
      const text = await latestChange().innerText();
      for (const part of [STACK, APPROVER, ...parts]) expect(text).toContain(part);
      expect(await page.evaluate(clipped), `${path} at ${width}`).toEqual([]);
    }
  }
});

it("leads from an approval to its run, and still says what that was once the history has dropped it", async () => {
  await open("/activity?tab=audit&q=bob");
  await page.getByRole("link", { name: "Show its run" }).click();
  const run = page.getByRole("region", { name: "The run that was approved" });
  await run.getByText("forces replacement").waitFor();
  await run.getByRole("link", { name: "Read its log" }).waitFor();

  await addRuns(10, (index) => ({ stack: STACK, outcome: "failed", reasons: [`error ${index}`] }));
  await page.reload();
  await run.getByText("This run has left the history").waitFor();
  expect(await run.innerText()).toMatch(/Take version 2 by Ana Petrova.*1 to replace.*replace\s+terraform_data\.step/s);
  expect(await run.getByRole("link", { name: "Read its log" }).count()).toBe(0);
  expect(await page.getByRole("region", { name: "Later runs" }).innerText()).toMatch(/applied.*Take version 2/s);
});

it("reaches the oldest entry of the trail by paging and by search, and gives its date", async () => {
  await open("/activity?tab=audit");
  for (const last of [214, 164, 114, 64, 14]) {
    await rows().last().getByText(`user-${last}.`).waitFor();
    await page.getByRole("link", { name: "Older" }).click();
  }
  await rows().last().getByText("user-0.").waitFor();
  expect(await rows().last().innerText()).toContain("4 Mar 2025, 07:06:07");
  expect(await page.getByRole("link", { name: "Older" }).count()).toBe(0);
  await page.getByRole("searchbox").fill("USER-259");
  await expect.poll(() => rows().allInnerTexts()).toEqual([expect.stringContaining("user-259.")]);
  await page.getByRole("searchbox").fill("nobody");
  await page.getByText("Nothing matches “nobody”").waitFor();
  await expect(daemon.get("/api/audit", { before: "yesterday" })).rejects.toThrow(/400.*query\.before/);
});

it("pages and searches runs, those in the archive too, and shows an author's markup as text", async () => {
  const commitsOf = (index: number) => [{ id: "1f0c", author: AUTHOR, email: "", time: "", subject: `step ${index}.` }];
  await addRuns(60, (index) => ({ stack: "many", commits: commitsOf(index) }));
  await open("/activity?q=many");
  await rows().last().getByText(`step 10. by ${AUTHOR}`).waitFor();
  await page.getByRole("link", { name: "Older" }).click();
  await rows().last().getByText("step 0.").waitFor();
  expect(await rows().count()).toBe(10);
  await page.getByRole("searchbox").fill("many step 47.");
  await expect.poll(() => rows().allInnerTexts()).toEqual([expect.stringContaining("step 47.")]);
});
