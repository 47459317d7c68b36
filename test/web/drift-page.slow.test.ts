import type { Locator, Page } from "playwright-core";
import { afterEach, beforeAll, expect, it } from "vitest";
import { startGitea } from "../../lab/gitea.ts";
import { BACKEND, configMap, edit, manifestMap, pathOf } from "../drift/fixtures.ts";
import { type Hosted, host } from "../server/forged.ts";
import { type Served, serve, TOKEN } from "../server/served.ts";
import {
  afterFile,
  api,
  buildDashboard,
  createNamespace,
  createRepository,
  type Files,
  type TestRepository,
  temporaryDirectory,
} from "../support/index.ts";
import { openBrowser } from "./browser.ts";

let namespace: string;
let repo: TestRepository;
let forge: Hosted;
let daemon: Served;
let start: (data?: string) => Promise<void>;
let page: Page;
let mishaps: string[];

const at = (name: string): string => pathOf(namespace, "configmaps", name);
const dataOf = async (name: string): Promise<unknown> => (await api(at(name))).data;
const button = (name: string, within: Page | Locator = page): Locator =>
  within.getByRole("button", { name, exact: true });
const group = (title: RegExp): Locator => page.getByRole("article", { name: title });
const pulls = (): Promise<string[]> => page.getByRole("link", { name: /^Pull request #/ }).allInnerTexts();
const mail = (): string => BACKEND + configMap("mail", namespace) + configMap("relay", namespace, '{ size = "s" }');

function push(files: Files): string {
  const revision = repo.commit(files);
  repo.git("push", "--quiet", "origin", "main");
  return revision;
}

/** Waits until the daemon has checked every stack since its last apply, and has this many findings. */
async function finds(total: number): Promise<void> {
  const seen = async (): Promise<unknown> => {
    const [{ groups, unchecked }, { stacks }] = [await daemon.get("/api/drift"), await daemon.get("/api/fleet")];
    const busy = stacks.filter(({ running, requested }) => running ?? requested);
    return { total: groups.flatMap(({ findings }) => findings).length, unchecked, busy };
  };
  await expect.poll(seen, { interval: 500 }).toEqual({ total, unchecked: [], busy: [] });
}

beforeAll(async () => {
  buildDashboard();
  namespace = await createNamespace("drift-page");
  repo = createRepository({
    "holdfast.yaml": "forge: { kind: gitea }\nserve: { pullRequests: false }\n",
    "mail/main.tf": mail(),
    "shop/main.tf": BACKEND + configMap("shop", namespace) + manifestMap("menu", namespace),
  });
  const gitea = await startGitea(temporaryDirectory());
  afterFile(gitea.stop);
  forge = await host(repo, gitea.admin);
  ({ page, mishaps } = await openBrowser());
  start = async (data) => {
    const env = { HOLDFAST_FORGE_TOKEN: gitea.admin.token };
    daemon = await serve(gitea.admin.remote(forge.name), { env, data, args: ["--poll", "2s"] });
    await page.goto(`${daemon.url}/drift#token=${TOKEN}`);
  };
  await start();
  await daemon.reaches("mail", "converged");
  await daemon.reaches("shop", "converged");
});

afterEach(() => expect(mishaps).toEqual([]));

it("puts back one stack's part of a group and then the rest, and leaves all other drift", async () => {
  await page.getByText("No drift was found").waitFor();
  await edit("kubectl-edit", at("mail"), { data: { color: "red" } });
  await edit("kubectl-edit", at("shop"), { data: { color: "pink" } });
  await edit("tuner", at("relay"), { data: { size: "xl" } });
  await edit("kubectl-patch", at("menu"), { data: { soup: "leek" }, metadata: { labels: { team: "nobody" } } });
  await finds(5);

  const colors = group(/color/);
  await expect.poll(() => button("Put back here", colors).count()).toBe(2);
  await button("Put it back", colors).click();
  expect(await page.getByRole("dialog").innerText()).toMatch(/Undo 2 live changes in 2 stacks.*"red".*"blue".*"pink"/s);
  await button("Cancel").click();

  await button("Put back here", colors).first().click();
  await button("Put back what git has").click();
  await finds(4);
  expect(await Promise.all(["mail", "relay", "shop"].map(dataOf))).toEqual([
    { color: "blue" },
    { size: "xl" },
    { color: "pink" },
  ]);
});

it("puts back a manifest's field and its label, with no force_conflicts", async () => {
  await button("Put it back", group(/soup/)).click();
  await button("Put back what git has").click();
  await finds(3);
  expect(await dataOf("menu")).toEqual({ soup: "tomato", bread: "rye" });

  await button("Put it back", group(/team/)).click();
  await button("Put back what git has").click();
  await finds(2);
  expect(await api(at("menu"))).toMatchObject({ metadata: { labels: { team: "web" } } });
  expect(await dataOf("shop")).toEqual({ color: "pink" });
});

it("refuses to put back a value that nobody was shown", async () => {
  const { findings } = await daemon.get("/api/stack", { path: "shop" });
  const seen = findings.map(({ putBack }) => ({ stack: "shop", key: putBack?.key ?? "" }));
  await edit("kubectl-edit", at("shop"), { data: { color: "green" } });
  await page.getByRole("article").getByText("green").waitFor();
  await expect(daemon.post("/api/drift/put-back", { findings: seen })).rejects.toThrow(
    /409.*changed since it was shown/,
  );
  expect(await dataOf("shop")).toEqual({ color: "green" });
});

it("opens only the chosen rules, and links a pull request until it is closed, also after a restart", async () => {
  const patch = page.getByRole("region", { name: "Patch" });
  await page.getByRole("checkbox", { name: /tuner/ }).check();
  await patch.getByText("mail/main.tf", { exact: true }).waitFor();
  expect(await patch.innerText()).not.toContain("shop/main.tf");
  await button("Open a pull request").click();
  await expect.poll(pulls).toEqual(["Pull request #1"]);
  const files = await forge.api<{ filename: string }[]>("GET", "/pulls/1/files");
  expect(files.map(({ filename }) => filename)).toEqual(["holdfast.yaml", "mail/main.tf"]);
  await expect(daemon.post("/api/drift/pull-request", { rules: ["other"] })).rejects.toThrow(/no rule other/);

  await edit("kubectl-edit", at("menu"), { data: { bread: "white" } });
  await finds(3);
  await button("Keep it in a pull request", group(/color/)).click();
  await expect.poll(pulls).toHaveLength(2);
  expect(await forge.api("GET", "/pulls/2")).toMatchObject({ title: "Keep 1 live change in shop" });
  await daemon.process.kill();
  await start(daemon.data);
  await expect.poll(pulls).toEqual(["Pull request #2", "Pull request #1"]);
  await forge.api("PATCH", "/pulls/1", { state: "closed" });
  await expect.poll(pulls).toEqual(["Pull request #2"]);
  await forge.merge({ number: 2, commit: "" });
  await expect.poll(async () => (await daemon.get("/api/fleet")).daemon.pullRequests).toEqual([]);
});

it("keeps the finding of a stack that fails, and lists that stack as not checked", async () => {
  await daemon.reaches("mail", "failed", push({ "mail/broken.tf": "locals {\n  a = \n}\n" }));
  const unchecked = page.getByRole("region", { name: "Not checked" });
  await expect.poll(() => unchecked.innerText()).toMatch(/mail.*files cannot be read/is);
  expect(await group(/size/).innerText()).toMatch(/mail.*failed.*"xl"/s);
  expect(await button("Put it back", group(/size/)).count()).toBe(0);
});
