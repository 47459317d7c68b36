/** One daemon on the lab's cluster and Vault, with a stand-in for the pods. Each test goes on from the one before. */
import type { Locator, Page } from "playwright-core";
import { afterEach, beforeAll, expect, it } from "vitest";
import { shopModule } from "../../lab/shop.ts";
import { runPods } from "../../lab/stand-ins/pods.ts";
import { startVaultDoor, type VaultDoor, writeSecret } from "../outside/fixtures.ts";
import { BACKEND, type Served, serve, stackRunning, TOKEN } from "../server/served.ts";
import {
  afterFile,
  api,
  buildDashboard,
  createNamespace,
  createRepository,
  lab,
  type TestRepository,
} from "../support/index.ts";
import { openBrowser } from "./browser.ts";

const JOBS = ["jobs/a", "jobs/b", "jobs/c", "jobs/d"];
const long = (middle: string): string =>
  `regions/europe-west/customers/acme-holdings-international/${middle}/platform/networking/private-service-endpoints`;
const SETTINGS = `parallelism: 2
stacks:
  - match: shop
    deployments: { production: { workspace: production }, staging: { workspace: staging } }
  - { match: "regions/**", apply: manual }
  - { match: needy, dependsOn: broken }
rollout:
  waves:
    - { match: "*@staging", soak: 1h }
    - { match: "*@production" }
`;
const step = (version: string, command?: string): string => stackRunning(version, command).replace(BACKEND, "");

let namespace: string;
let repo: TestRepository;
let door: VaultDoor;
let daemon: Served;
let page: Page;
let mishaps: string[];

const shop = (image: string): string =>
  `${shopModule(namespace, image)}data "vault_kv_secret_v2" "login" {\n  mount = "secret"\n  name  = "${namespace}"\n}\n`;
const visit = (address: string): Promise<unknown> => page.goto(daemon.url + address);
const click = (role: "link" | "button", name: string, within: Page | Locator = page): Promise<void> =>
  within.getByRole(role, { name, exact: true }).click();
const textOf = (locator: Locator) =>
  expect.poll(async () => (await locator.allInnerTexts()).join(" | ").replace(/\s+/g, " "));
const heading = (): Locator => page.getByRole("heading", { level: 1 });
const article = (name: string): Locator => page.getByRole("article", { name });
const stacksIn = (name: string): Locator => page.getByRole("table", { name }).locator("[data-row]");

beforeAll(async () => {
  buildDashboard();
  namespace = await createNamespace("pages");
  afterFile(runPods(lab.cluster, [namespace]));
  door = await startVaultDoor();
  await writeSecret(namespace, { password: "the-first-password" });
  repo = createRepository({
    "holdfast.yaml": SETTINGS,
    "shop/main.tf": shop("shop:1"),
    [`${long("blue")}/main.tf`]: BACKEND,
    [`${long("green")}/main.tf`]: BACKEND,
    "broken/main.tf": `${BACKEND}locals {\n  a = \n}\n`,
    "needy/main.tf": BACKEND,
  });
  daemon = await serve(repo.dir, { env: { VAULT_ADDR: door.address } });
  ({ page, mishaps } = await openBrowser());
  await visit(`/#token=${TOKEN}`);
  await page.getByRole("table", { name: "Stacks" }).waitFor();
  await daemon.reaches("shop@staging", "converged");
});

afterEach(() => expect(mishaps).toEqual([]));

it("shows a wave that soaks, and what waits for it", async () => {
  await page.keyboard.type("gr");
  await textOf(article("Wave 1").getByRole("timer")).toMatch(/^soaking, (1h|5\dm\w*) left$/);
  await textOf(heading()).toBe("Wave 2 waits for wave 1");
  await textOf(article("Wave 1").getByRole("row")).toMatch(/converged healthy shop@staging/);
  await textOf(article("Wave 2")).toMatch(
    /waits for the soak of wave 1 to end 1 stack.*blocked unknown shop@production/,
  );
  await textOf(article("Wave 3")).toMatch(/all other stacks 0 of 4 stacks up to date/);
});

it("sets deployments side by side in the order of their waves, and follows one as its wave is let go", async () => {
  await page.keyboard.type("ge");
  const cards = article("shop").getByRole("listitem");
  await textOf(cards).toMatch(/^staging converged healthy \w{8} .* \| production behind blocked unknown never applied/);
  await textOf(heading()).toBe("1 of 2 deployments is behind git");
  await click("link", "shop@production");
  await textOf(heading()).toBe("shop@production");
  await textOf(page.getByRole("region", { name: "Why" })).toMatch(/^blocked It waits for an earlier wave/);
  for (const action of ["Pause", "Resume"]) await click("button", action);
  await page.getByText("resumed shop@production").waitFor();
  expect(await page.getByRole("button", { name: "Approve" }).count(), "it has no plan to approve").toBe(0);
  await click("link", "Review the rollout");
  await click("button", "Go early", article("Wave 2"));
  await click("button", "Let the wave go");
  await click("link", "Deployments");
  await textOf(cards).toMatch(/\| production converged healthy \w{8}/);
});

it("finds who manages an object, a stack's own objects, a resource's history, and what nobody manages", async () => {
  const found = page.getByRole("table", { name: "Objects" }).getByRole("row").filter({ hasText: namespace });
  await page.keyboard.type("go");
  await textOf(found).toMatch(/web-production.* \| .*web-staging/);
  await page.keyboard.type("/deployment/*staging");
  await textOf(found).toBe(`Deployment ${namespace}/web-staging shop@staging kubernetes_deployment_v1.web`);
  await page.reload();
  await textOf(page.getByRole("status", { name: "Found" })).toBe("1 object");

  await visit("/stack?path=shop@production");
  await click("link", "Compare its deployments");
  await click("link", "shop@production", article("shop"));
  await click("link", "Show its objects");
  await textOf(found).toMatch(/^Deployment \S+web-production shop@production \S+$/);
  await page.keyboard.type("j\n");
  await textOf(page.getByRole("article")).toMatch(/^applied [^|]*create kubernetes_deployment_v1\.web[^|]*$/);

  await api(`/api/v1/namespaces/${namespace}/configmaps`, { method: "POST", body: { metadata: { name: "stray" } } });
  await visit(`/objects?tab=unmanaged&q=configmap/${namespace}`);
  await textOf(found).toBe(`ConfigMap ${namespace}/stray v1`);
  await expect(daemon.get("/api/objects", { unmanaged: true, stack: "needy" })).rejects.toThrow(/^400/);
});

it("says of an outside input that it is unchecked or has changed, and who reads it", async () => {
  await visit("/stack?path=shop@production&tab=inputs");
  const input = page
    .getByRole("region", { name: "Outside inputs" })
    .getByRole("listitem")
    .filter({ hasText: `secret/${namespace}` });
  await textOf(input).toMatch(/read at version 1, no change seen$/);
  door.refusal = 503;
  await textOf(input).toMatch(/not checked .*503.*read at version 1$/);
  door.refusal = undefined;
  await writeSecret(namespace, { password: "the-second-password" });
  await textOf(input).toMatch(/changed secret\S+ went from version 1 to 2$/);
  door.refusal = 503;
  await textOf(input).toMatch(/changed .* 1 to 2 not checked .*503/);
  door.refusal = undefined;
  await click("link", "Who reads it", input);
  await textOf(page.getByRole("list", { name: "Outside inputs" })).toMatch(
    /read by 2 stacks read at version 2, no change seen shop@staging changed .* 1 to 2 shop@production|read by 2 stacks changed .* 1 to 2 shop@production read at version 2, no change seen shop@staging/,
  );
});

it("shows an unhealthy stack wherever it is listed, and never an unknown one as healthy", async () => {
  await visit("/");
  repo.commit({ "shop/main.tf": shop("shop:2-bad") }, "Ship a bad image");
  await textOf(page.getByRole("region", { name: "Needs a person" })).toMatch(
    /unhealthy Deployment .*ImagePullBackOff on shop:2-bad shop@staging/,
  );
  await click("button", "healthy 1");
  await textOf(stacksIn("Stacks")).toBe("shop@production");
  await page.keyboard.type("gh");
  await textOf(heading()).toBe("1 stack is unhealthy");
  await textOf(page.getByRole("row")).toMatch(
    /Since \| converged unhealthy shop@staging Deployment .* \| failed unknown broken never applied/,
  );

  await page.keyboard.type("gr");
  const waits = article("Wave 2").getByRole("list", { name: "Waits for" });
  await textOf(waits).toMatch(/shop@staging is unhealthy/);
  await click("link", "shop@staging", waits);
  await textOf(page.getByRole("region", { name: "Why" })).toMatch(
    /^converged .* unhealthy .* since .*ImagePullBackOff on shop:2-bad git revert/,
  );
});

it("links the stack that another waits for", async () => {
  await visit("/?q=needy");
  await click("link", "broken", page.getByRole("table"));
  await textOf(heading()).toBe("broken");
  await visit("/stack?path=needy");
  await click("link", "broken", page.getByRole("region", { name: "Why" }));
  await textOf(heading()).toBe("broken");
});

it("cuts nothing off, on a desk or a phone, and shows a pause on both", async () => {
  await daemon.post("/api/pause", { stack: long("blue") });
  const CUT_OFF = `[...document.querySelectorAll("html, .top a, td, .node, .cause, .side-by-side li")]
    .filter((one) => one.scrollWidth > one.clientWidth + 1 || one.getBoundingClientRect().right > innerWidth && !one.matches(".node"))
    .map((one) => one.textContent)`;
  for (const width of [390, 1280]) {
    await page.setViewportSize({ width, height: 800 });
    for (const address of ["/health", "/rollout", "/deployments", "/objects", "/graph", "/"]) {
      await visit(address);
      await page.locator("[data-row]").first().waitFor();
      expect(await page.evaluate(CUT_OFF), `${address} at ${width}`).toEqual([]);
    }
    await textOf(page.getByRole("row").filter({ hasText: "paused" })).toContain(`${long("blue")} paused`);
  }
});

it("shows a halted change with the stacks that it broke and holds, and lets them go", async () => {
  const job = `${BACKEND}module "job" {\n  source = "../../modules/job"\n}\n`;
  repo.commit({
    ...Object.fromEntries(JOBS.map((path) => [`${path}/main.tf`, job])),
    "modules/job/main.tf": step("1"),
    "holdfast.yaml": SETTINGS.replace("waves:\n", 'waves:\n    - { match: "jobs/*", parallelism: 1 }\n'),
  });
  for (const path of JOBS) await daemon.reaches(path, "converged");
  repo.commit({ "modules/job/main.tf": step("2", "pwd | grep -q 'jobs/[cd]'") });
  await page.getByRole("link", { name: /^Review: the change to modules\/job/ }).click();
  await textOf(heading()).toBe("1 change is halted");
  await textOf(stacksIn("Stacks that it broke")).toBe("jobs/a | jobs/b");
  await textOf(stacksIn("Stacks that it holds")).toBe("jobs/c | jobs/d");
  await click("button", "Approve");
  await click("button", "Let it go on");
  await daemon.reaches("jobs/d", "converged");
  await textOf(page.getByRole("article")).not.toContain("halted");
});
