import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { PROJECT } from "../../lab/build.ts";
import type { Reads } from "../../src/server/api-types.ts";
import { engine } from "../live/fleet.ts";
import { TOKEN } from "../server/served.ts";
import {
  api,
  cliPath,
  createNamespace,
  createRepository,
  engineEnv,
  freePort,
  kubectl,
  run,
  type TestRepository,
  temporaryDirectory,
  writeFiles,
} from "../support/index.ts";

const read = (path: string) => readFileSync(join(PROJECT, path), "utf8");
const blocks = (language: string) =>
  [...read("docs/getting-started.md").matchAll(new RegExp(`^\`{3}${language}\n(.*?)^\`{3}`, "gms"))].map(
    ([, text = ""]) => text,
  );
const [install = "", serve = ""] = blocks("sh").map((text) => text.trim());

/** The page's fleet: applied by hand, and then scaled by hand. */
async function appliedFleet(namespace: string): Promise<TestRepository> {
  const backend = (name: string) => `terraform {
  backend "kubernetes" {
    namespace     = "${namespace}"
    secret_suffix = "${name}"
  }
}
`;
  const repo = createRepository(
    {
      "stacks/mail/terraform.tfvars": 'relay = "smtp-1"\n',
      "stacks/mail/main.tf": `${backend("mail")}
variable "relay" {}

resource "terraform_data" "mail" {
  input = var.relay
}
`,
      "stacks/web/main.tf": `${backend("web")}
resource "kubernetes_deployment_v1" "web" {
  metadata {
    name      = "web"
    namespace = "${namespace}"
  }
  wait_for_rollout = false
  spec {
    replicas = 1
    selector { match_labels = { app = "web" } }
    template {
      metadata { labels = { app = "web" } }
      spec {
        container {
          name  = "web"
          image = "nginx:1.27"
        }
      }
    }
  }
}
`,
    },
    { name: "infra" },
  );
  await Promise.all(["stacks/mail", "stacks/web"].map((stack) => engine(repo, stack, "apply", "-auto-approve")));
  await kubectl(["--namespace", namespace, "scale", "deployment/web", "--replicas=3"]);
  return repo;
}

/** Takes out what differs between runs and machines. */
function comparable(text: string): string {
  return (
    text
      .replace(/(?<= )\/\S+\/(infra\b|tofu \S+)/g, (_path, end) => (end === "infra" ? "FLEET" : "ENGINE"))
      .replace(/127\.0\.0\.1:\d+/g, "ADDRESS")
      .replace(/\b[0-9a-f]{8}([0-9a-f]{4})?\b/g, "ID")
      .replace(/\b(\d+m ?)?\d+(\.\d+)?m?s\b/g, "TIME")
      // Only some machines can run bubblewrap.
      .replace(/^\w+ +isolation .*\n( .*\n)*/m, "ISOLATION\n")
      // Two stacks that run side by side report their progress in any order.
      .replace(/^(\w+ +stacks\/\w+( {2}.*TIME)?\n){4}/, (lines) => lines.split("\n").sort().join("\n"))
  );
}

test("the page installs Holdfast as the README does", () => {
  expect(install).toContain("npm pack");
  expect(read("README.md").split("\n")).toContain(install);
});

test("the page's commands print what it shows, and its daemon finds the fleet converged", async () => {
  const namespace = await createNamespace();
  const repo = await appliedFleet(namespace);
  const bin = temporaryDirectory();
  writeFiles(bin, { holdfast: `#!/bin/sh\nexec "${process.execPath}" "${cliPath()}" "$@"` });
  const env = engineEnv({ PATH: `${bin}:${engineEnv().PATH}` });

  const codes: (number | null)[] = [];
  for (const step of blocks("console").join("").split(/^\$ /m).slice(1)) {
    const [command = "", ...shown] = step.split("\n");
    const { stdout, code } = await run("sh", ["-c", `exec 2>&1; ${command}`], { cwd: repo.dir, env });
    const printed = stdout.replaceAll(namespace, "shop");
    expect(comparable(printed), command).toBe(comparable(shown.join("\n")));
    if (command === "holdfast sync") codes.push(code);
  }
  expect(codes).toEqual([2, 0, 0]);

  const address = `127.0.0.1:${await freePort()}`;
  const daemon = repo.spawn(serve.split(" ").slice(1), { env: { HOLDFAST_LISTEN: address, HOLDFAST_TOKEN: TOKEN } });
  const states = async () => {
    const headers = { Authorization: `Bearer ${TOKEN}`, Connection: "close" };
    const response = await fetch(`http://${address}/api/fleet`, { headers });
    return ((await response.json()) as Reads["/api/fleet"]["answer"]).stacks.map(({ state }) => state);
  };
  await expect.poll(states).toEqual(["converged", "converged"]);
  expect((await daemon.kill()).code).toBe(0);

  expect(await api(`/apis/apps/v1/namespaces/${namespace}/deployments/web`)).toMatchObject({ spec: { replicas: 3 } });
});
