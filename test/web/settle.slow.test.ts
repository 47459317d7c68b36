/** One daemon on Gitea, whose operator settles everything from the page. The tests follow on from each other. */
import type { Locator, Page } from "playwright-core";
import { afterEach, beforeAll, expect, test } from "vitest";
import { startGitea } from "../../lab/gitea.ts";
import { objectsIn, secret, uidsIn } from "../guard/objects.ts";
import { data, LOCAL } from "../reconcile/fleets.ts";
import { type Hosted, host } from "../server/forged.ts";
import { checkpoint, outcomes, type Served, serve, TOKEN } from "../server/served.ts";
import {
  afterFile,
  api,
  buildDashboard,
  createRepository,
  type Files,
  type TestRepository,
  temporaryDirectory,
  uniqueName,
} from "../support/index.ts";
import { openBrowser } from "./browser.ts";

const namespace = uniqueName("mail");
const SPARES = ["a", "b", "c", "d", "e", "f"].map((name) => `spare/${name}`);
const RENAMED = "new name's";
const slow = checkpoint();
const SLOW = `resource "terraform_data" "slow" {
  provisioner "local-exec" {
    when    = destroy
    command = ${JSON.stringify(slow.command)}
  }
}\n`;

let local: TestRepository;
let forge: Hosted;
let daemon: Served;
let start: (data?: string, port?: number) => Promise<Served>;
let page: Page;
let mishaps: string[];

const button = (name: string, within: Page | Locator = page): Locator =>
  within.getByRole("button", { name, exact: true });
const dialog = (): Locator => page.getByRole("dialog");
const visit = (path: string): Promise<unknown> => page.goto(`${daemon.url}/stack?${new URLSearchParams({ path })}`);
const why = (): Promise<string> => page.getByRole("region", { name: "Why" }).innerText();

function push(files: Files): string {
  const commit = local.commit(files);
  local.git("push", "--quiet", "origin", "main");
  return commit;
}

async function press(name: string, confirm: string): Promise<void> {
  await button(name).click();
  await button(confirm, dialog()).click();
}

async function mergeOffered(): Promise<string> {
  const number = Number((await page.getByRole("link", { name: /^Pull request #/ }).innerText()).split("#")[1]);
  return forge.merge({ number, commit: "" });
}

beforeAll(async () => {
  buildDashboard();
  local = createRepository({
    "holdfast.yaml": `forge: { kind: gitea }
serve: { pullRequests: false }
guard: { collapse: { minStacks: 5 } }
stacks: [{ match: "spare/*", apply: manual }]`,
    "mail/main.tf": `${LOCAL}resource "kubernetes_namespace_v1" "it" {\n  metadata { name = "${namespace}" }\n}\n`,
    "old/main.tf": LOCAL + data("kept"),
    "left/main.tf": LOCAL + data("left"),
    "slow/main.tf": LOCAL + SLOW,
    "logo.bin": new Uint8Array([0, 255, 13, 10]),
    "run.sh": "#!/bin/sh\n",
    ...Object.fromEntries(SPARES.map((path) => [`${path}/main.tf`, LOCAL])),
  });
  const gitea = await startGitea(temporaryDirectory());
  afterFile(gitea.stop);
  forge = await host(local, gitea.admin);
  const env = { HOLDFAST_FORGE_TOKEN: gitea.admin.token };
  start = (data, port) => serve(gitea.admin.remote(forge.name), { env, data, port });
  daemon = await start();
  for (const path of ["mail", "old", "left", "slow"]) await daemon.reaches(path, "converged");
  await daemon.reaches("app", "converged", push({ "app/main.tf": LOCAL + secret(namespace, "db") }));
  ({ page, mishaps } = await openBrowser());
  await page.goto(`${daemon.url}/#token=${TOKEN}`);
  await page.getByRole("table", { name: "Stacks" }).waitFor();
});

afterEach(() => expect(mishaps).toEqual([]));

test("a live stack is neither destroyed, forgotten nor moved, and a clone's CLI suggests none", async () => {
  await expect(daemon.post("/api/destroy", { stack: "old" })).rejects.toThrow(/409.*still in git/);
  await expect(daemon.post("/api/forget", { stack: "old" })).rejects.toThrow(/409.*still in git/);
  await expect(daemon.post("/api/move", { stack: "old", to: "spare/a" })).rejects.toThrow(/409.*still in git/);
  const { stderr } = await local.holdfast(["destroy", "mails"]);
  expect(stderr).toMatch(/there is no removed stack mails.*dashboard/s);
  expect(stderr).not.toContain("did you mean");
});

test("a hold that has a fix shows it, and opens it as a pull request", async () => {
  const before = await uidsIn(namespace, "secrets");
  await daemon.reaches("app", "held", push({ "app/main.tf": LOCAL + secret(namespace, "db", { label: "renamed" }) }));
  await visit("app");
  await button("Show the fix").click();
  await dialog().getByText("+moved {").waitFor();
  await button("Close", dialog()).click();
  expect(await why()).not.toContain("holdfast ");
  await button("Fix it in a pull request").click();
  await page.getByRole("link", { name: /^Pull request #/ }).waitFor();
  await daemon.reaches("app", "converged", await mergeOffered());
  expect(await uidsIn(namespace, "secrets")).toEqual(before);
});

test("a renamed stack is moved, and old links lead on to its runs", async () => {
  const [first] = (await daemon.get("/api/runs", { stack: "old" })).runs;
  await daemon.reaches(RENAMED, "held", push({ old: null, [`${RENAMED}/main.tf`]: LOCAL + data("kept") }));
  await visit(RENAMED);
  await button("Move old here").waitFor();
  await expect(daemon.post("/api/move", { stack: "old", to: "left" })).rejects.toThrow("has a state of its own");
  await daemon.reaches("left", "converged");

  await visit("old");
  await button("Move").click();
  expect(await dialog().getByRole("option").allInnerTexts()).toEqual([RENAMED, ...SPARES]);
  await button("Move the stack", dialog()).click();
  await page.getByRole("heading", { name: RENAMED, level: 1 }).waitFor();
  await daemon.reaches(RENAMED, "converged");
  expect((await outcomes(daemon, RENAMED)).at(-1)).toBe("unchanged");
  await page.goto(`${daemon.url}/stack?path=old&run=${first?.id}`);
  await page.getByRole("link", { name: `This run is in the history of ${RENAMED}` }).click();
  await page.getByText("terraform_data.main").waitFor();
});

test("a forgotten stack's page says that it is gone, and shows its runs", async () => {
  const row = await daemon.reaches("left", "removed", push({ left: null }));
  expect(row.reasons.join()).not.toContain("holdfast ");
  await visit("left");
  await button("Forget").waitFor();
  await press("Forget", "Forget the stack");
  await page.getByRole("alert").getByText("is no longer managed").waitFor();
  await page.getByRole("table", { name: "Runs" }).getByRole("link", { name: "sync" }).click();
  await page.getByText("terraform_data.main").waitFor();
});

test("a destroy spares a live stack's objects, names what goes, and applies only the plan that was confirmed", async () => {
  await daemon.reaches("mail", "removed", push({ mail: null }));
  await visit("mail");
  await press("Destroy", "Plan the destroy");
  await expect.poll(why).toMatch(/deletes Secret .*\/db, which app manages.*cannot be approved/s);
  expect(await button("Approve").count()).toBe(0);

  const letGo = "removed {\n  from = kubernetes_secret_v1.renamed\n  lifecycle { destroy = false }\n}\n";
  const files = { "app/holdfast-moves.tf": null, "app/main.tf": LOCAL + letGo + data("stays") };
  await daemon.reaches("app", "converged", push(files));
  await press("Destroy", "Plan the destroy");
  await button("Approve").click();
  const named = new RegExp(`Namespace ${namespace}\\s+kubernetes_namespace_v1.it\\s+with it goes: Secret db$`);
  expect(await dialog().getByRole("list", { name: "What is destroyed" }).innerText()).toMatch(named);
  expect((await page.locator(".plan .resource").innerText()).trim()).toMatch(named);

  const { approval } = await daemon.reaches("mail", "removed");
  await api(`/api/v1/namespaces/${namespace}`, { method: "PATCH", body: { metadata: { labels: { team: "post" } } } });
  await button("Destroy the stack", dialog()).click();
  await expect.poll(async () => (await daemon.reaches("mail", "removed")).approval ?? approval).not.toBe(approval);
  expect(Object.keys(await objectsIn(namespace, "secrets"))).toEqual(["db"]);

  await page.reload();
  await press("Approve", "Destroy the stack");
  await page.getByRole("alert").getByText("It was destroyed").waitFor();
  await expect(api(`/api/v1/namespaces/${namespace}`)).rejects.toThrow("404");
  const { entries } = await daemon.get("/api/audit");
  const done = entries.filter(({ outcome }) => outcome === "done").map(({ action, target }) => `${action} ${target}`);
  expect(done).toEqual(expect.arrayContaining(["destroy mail", "forget left", `move old ${RENAMED}`]));
});

test("a destroy whose daemon is killed is shown as running, and is then recorded once", async () => {
  await daemon.reaches("slow", "removed", push({ slow: null }));
  await daemon.post("/api/destroy", { stack: "slow" });
  await visit("slow");
  await press("Approve", "Destroy the stack");
  await slow.reached();
  await daemon.process.kill("SIGKILL");
  daemon = await start(daemon.data, Number(new URL(daemon.url).port));
  await expect.poll(async () => (await daemon.get("/api/stack", { path: "slow" })).state).toBe("running");
  await expect(daemon.post("/api/forget", { stack: "slow" })).rejects.toThrow("409");
  slow.release();
  await page.getByRole("alert").getByText("It was destroyed").waitFor();
  expect(slow.passes()).toHaveLength(1);
});

test("a collapse of two commits that takes the settings is repaired by a pull request", async () => {
  const good = local.git("rev-parse", "HEAD");
  local.commit({ "spare/a": null, "spare/b": null, "spare/c": null, "logo.bin": null });
  push({ spare: null, app: null, "run.sh": null, "holdfast.yaml": null });
  await page.goto(daemon.url);
  const banner = page.getByRole("alert").filter({ hasText: "Every stack is held" });
  await banner.getByText(`holdfast restore --good ${good}`).waitFor();
  await expect(daemon.post("/api/destroy", { stack: "app" })).rejects.toThrow("the whole fleet is held");

  await button("Approve", banner).click();
  expect(await dialog().innerText()).toMatch(/Nothing is destroyed.*Accept the revision/s);
  await button("Cancel", dialog()).click();
  await button("Restore it in a pull request").click();
  await page.getByRole("link", { name: /^Pull request #/ }).waitFor();
  await daemon.reaches("app", "converged", await mergeOffered());
  expect(local.git("diff", "--summary", "--stat", good, "HEAD")).toBe("");
  await banner.waitFor({ state: "detached" });
});
