import { expect, test } from "vitest";
import { startGitea } from "../../lab/gitea.ts";
import {
  afterFile,
  api,
  buildDashboard,
  createNamespace,
  createRepository,
  freePort,
  ifNotFound,
  kubectl,
  temporaryDirectory,
} from "../support/index.ts";
import { openBrowser } from "../web/browser.ts";
import { host } from "./forged.ts";
import { BACKEND, checkpoint, type Served, serve, TOKEN } from "./served.ts";

const STACK = "<img src=x onerror=alert(1)>";
const MARKUP = "<script>alert(2)</script>";

test("a change goes from pull request to cluster, through a hold, a manual edit and a crash", {
  timeout: 600_000,
}, async () => {
  const namespace = await createNamespace("serve");
  const configMap = (name: string, color: string, extra = ""): string => `
resource "kubernetes_config_map_v1" "${name}" {
  ${extra}
  metadata {
    name      = "${name}"
    namespace = "${namespace}"
  }
  data = { color = "${color}" }
}`;
  const stack = (...resources: string[]): Record<string, string> => ({
    [`${STACK}/main.tf`]: BACKEND + resources.join(""),
  });
  const live = (name: string): Promise<unknown> =>
    api(`/api/v1/namespaces/${namespace}/configmaps/${name}`).catch(ifNotFound);

  buildDashboard();
  const gitea = await startGitea(temporaryDirectory());
  afterFile(gitea.stop);
  const local = createRepository({
    ...stack(configMap("site", "blue"), configMap("precious", "gold")),
    "holdfast.yaml": "guard: { protect: ['*.precious'] }\nforge: { kind: gitea }",
  });
  const forge = await host(local, gitea.admin);
  const push = (files: Record<string, string>, message?: string): string => {
    const commit = local.commit(files, message);
    local.git("push", "--quiet", "origin", "main");
    return commit;
  };

  // It never polls, so all that it learns comes from Gitea's signed webhooks.
  const [port, data] = [await freePort(), temporaryDirectory()];
  const env = { HOLDFAST_FORGE_TOKEN: gitea.admin.token, HOLDFAST_WEBHOOK_SECRET: "signed by Gitea" };
  const start = (): Promise<Served> =>
    serve(gitea.admin.remote(forge.name), { port, data, env, args: ["--poll", "1h"] });
  let daemon = await start();
  const config = { url: `${daemon.url}/webhook`, content_type: "json", secret: env.HOLDFAST_WEBHOOK_SECRET };
  await forge.api("POST", "/hooks", { type: "gitea", active: true, events: ["push", "pull_request"], config });
  const { page, mishaps } = await openBrowser();
  await page.goto(`${daemon.url}/#token=${TOKEN}`);
  await page.getByRole("table", { name: "Stacks" }).getByRole("link", { name: STACK }).click();
  const shows = (state: string): Promise<void> =>
    page.getByRole("status", { name: "State" }).getByText(state).waitFor();
  await shows("converged");

  // A pull request gets its plan, and changes nothing.
  const repainted = stack(configMap("site", MARKUP), configMap("precious", "gold"));
  const pull = await forge.open("repaint", forge.pushBranch("repaint", repainted));
  await expect.poll(() => forge.status(pull), { interval: 500 }).toBe("success");
  const [comment = ""] = await forge.comments(pull);
  expect(comment).toContain("kubernetes_config_map_v1.site");
  const rendered = await gitea.admin.api<string>("POST", "/markdown", { Text: comment, Mode: "comment" });
  expect(rendered).toContain("&lt;img src=x");
  expect(rendered).toContain("&lt;script&gt;");
  expect(await live("site")).toMatchObject({ data: { color: "blue" } });

  // Merged, it converges.
  await daemon.reaches(STACK, "converged", await forge.merge(pull));
  expect(await live("site")).toMatchObject({ data: { color: MARKUP } });

  // A destructive change is held until it is approved in the browser.
  push(stack(configMap("site", "green")), `Drop it ${MARKUP}`);
  await shows("held");
  await page.getByText(`Drop it ${MARKUP}`).first().waitFor();
  expect(await live("precious")).toBeDefined();
  await page.getByRole("button", { name: "Approve" }).click();
  await page.getByRole("dialog").getByRole("button", { name: "Destroy and apply" }).click();
  await shows("converged");
  expect(await live("precious")).toBeUndefined();
  expect((await daemon.get("/api/audit")).entries[0]).toMatchObject({ action: "approve", outcome: "done" });

  // An edit by hand becomes a finding, with its actor.
  await page.goto(`${daemon.url}/drift`);
  await kubectl(["-n", namespace, "patch", "configmap", "site", "-p", '{"data":{"color":"red"}}']);
  await page
    .getByRole("article", { name: /kubectl-patch/ })
    .getByRole("button", { name: "Put it back" })
    .waitFor();

  // Killed in the middle of an apply, it finishes the job once it is back, and the open page follows.
  const gate = checkpoint();
  const slow = `provisioner "local-exec" { command = ${JSON.stringify(gate.command)} }`;
  await page.getByRole("article").getByRole("link", { name: STACK }).first().click();
  const last = push(
    stack(
      configMap("site", "red"),
      configMap("first", "one", slow),
      configMap("second", "two", "depends_on = [kubernetes_config_map_v1.first]"),
    ),
  );
  await gate.reached();
  await shows("running");
  await daemon.process.kill("SIGKILL");
  expect(await live("second")).toBeUndefined();
  daemon = await start();
  gate.release();
  await daemon.reaches(STACK, "converged", last);
  await shows("converged");
  expect(await live("second")).toMatchObject({ data: { color: "two" } });
  expect(await live("site")).toMatchObject({ data: { color: "red" } });
  expect(gate.passes()).toHaveLength(1);
  expect(await forge.comments(pull)).toHaveLength(1);
  expect(mishaps).toEqual([]);
});
