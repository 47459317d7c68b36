import { expect, it } from "vitest";
import { BACKEND, serve, TOKEN } from "../server/served.ts";
import { buildDashboard, createRepository, eventually } from "../support/index.ts";
import { openBrowser } from "./browser.ts";

it("goes from no stacks to 2,000 without a reload, and draws only the rows near the screen", async () => {
  buildDashboard();
  const repo = createRepository({ "holdfast.yaml": "stacks: [{ match: '**', apply: manual }]\n" });
  const daemon = await serve(repo.dir);
  const { page, mishaps } = await openBrowser();
  await page.goto(`${daemon.url}/#token=${TOKEN}`);
  await page.getByText("This revision has no stacks").waitFor();

  repo.commit(Object.fromEntries(Array.from({ length: 2000 }, (_, index) => [`stacks/s${index}/main.tf`, BACKEND])));
  await page.getByRole("heading", { name: "2000 stacks need a person" }).waitFor();
  const links = page.getByRole("table", { name: "Stacks" }).getByRole("link");
  expect(await links.count()).toBeLessThan(100);
  await page.keyboard.press("End");
  await expect.poll(() => links.last().innerText()).toBe("stacks/s1999");
  expect(await links.count()).toBeLessThan(100);

  await page.getByRole("searchbox").fill("s123");
  await expect.poll(() => links.count()).toBe(11);

  await page.getByRole("link", { name: "Review: never applied" }).click();
  await page.getByRole("heading", { name: "never applied" }).waitFor();
  expect(await page.getByRole("table", { name: "Stacks" }).getAttribute("aria-rowcount")).toBe("2001");
  expect(new URL(page.url()).search).toBe("?state=manual&cause=never+applied");

  await page.getByRole("link", { name: "Graph" }).click();
  await page.getByRole("button", { name: "and 1992 more" }).click();
  await expect.poll(() => page.locator(".node").count()).toBe(2000);
  expect(mishaps).toEqual([]);
});

it("offers to approve a collapse only in its banner, and never as the plan of one stack", async () => {
  buildDashboard();
  const stacks = Object.fromEntries(Array.from({ length: 30 }, (_, index) => [`lost/s${index}/main.tf`, BACKEND]));
  const settings = "stacks: [{ match: '**', apply: manual }]\n";
  const repo = createRepository({ ...stacks, "kept/main.tf": BACKEND, "holdfast.yaml": settings });
  repo.commit({ lost: null });
  const daemon = await serve(repo.dir);
  await eventually(async () => (await daemon.get("/api/fleet")).daemon.hold?.approval !== undefined);
  const { page } = await openBrowser();
  await page.goto(`${daemon.url}/stack?path=kept#token=${TOKEN}`);
  await page.getByRole("status", { name: "State" }).getByText("held").waitFor();
  expect(await page.getByRole("button", { name: "Approve" }).count()).toBe(1);
  expect(await page.getByRole("alert").getByRole("button", { name: "Approve" }).count()).toBe(1);
});
