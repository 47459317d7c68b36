import { expect, it } from "vitest";
import { BACKEND, configMap, edit, pathOf } from "../drift/fixtures.ts";
import { serve, TOKEN } from "../server/served.ts";
import { api, buildDashboard, createNamespace, createRepository } from "../support/index.ts";
import { openBrowser } from "./browser.ts";

it("shows a held plan's two groups apart, and applies the commit once the live change is taken back", async () => {
  buildDashboard();
  const namespace = await createNamespace("page");
  const path = pathOf(namespace, "configmaps", "settings");
  const source = (size: string) => BACKEND + configMap("settings", namespace, `{ color = "blue", size = "${size}" }`);
  const repo = createRepository({
    "holdfast.yaml": "serve:\n  backoff: { first: 2s, longest: 2s }\n",
    "app/main.tf": source("small"),
  });
  const daemon = await serve(repo.dir);
  await daemon.reaches("app", "converged");
  await edit("kubectl-edit", path, { data: { color: "<b>red</b>" } });
  repo.commit({ "app/main.tf": source("large") });
  await daemon.reaches("app", "held");

  const { page, mishaps } = await openBrowser();
  await page.goto(`${daemon.url}/stack?path=app&tab=plan#token=${TOKEN}`);
  const undone = page.getByRole("region", { name: "changed outside git, and the plan would undo it" });
  expect(await undone.innerText()).toMatch(
    /ConfigMap .*settings.*manual by kubectl-edit.*data\.color\s+"blue"\s+"<b>red<\/b>"/s,
  );
  await expect.poll(() => page.getByRole("insertion").allInnerTexts()).toContain('"large"');

  await edit("kubectl-edit", path, { data: { color: "blue" } });
  await daemon.reaches("app", "converged");
  expect((await api(path)).data).toEqual({ color: "blue", size: "large" });
  expect(mishaps).toEqual([]);
});
