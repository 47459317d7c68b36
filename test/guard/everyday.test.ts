import { expect, test } from "vitest";
import { data, LOCAL, sync } from "../reconcile/fleets.ts";
import { createNamespace, createRepository } from "../support/index.ts";
import { configMap, objectsIn } from "./objects.ts";

const BASE = LOCAL + data("stays");

function webApp(namespace: string, name: string): string {
  const metadata = `metadata {\n    name = "${name}"\n    namespace = "${namespace}"\n  }`;
  return `${configMap(namespace, name)}
resource "kubernetes_deployment_v1" "${name}" {
  ${metadata}
  wait_for_rollout = false
  spec {
    selector { match_labels = { app = "${name}" } }
    template {
      metadata { labels = { app = "${name}" } }
      spec {
        container {
          name  = "web"
          image = "web"
        }
      }
    }
  }
}
resource "kubernetes_service_v1" "${name}" {
  ${metadata}
  spec {
    port { port = 80 }
  }
}
resource "kubernetes_ingress_v1" "${name}" {
  ${metadata}
  spec {
    rule { host = "${name}.test" }
  }
}\n`;
}

test("an edit, a new stack and the removal of stateless objects need nobody, also in one commit", async () => {
  const namespace = await createNamespace();
  const repo = createRepository({
    "mail/main.tf": BASE + configMap(namespace, "edited"),
    "old/main.tf": BASE + configMap(namespace, "kept") + webApp(namespace, "old"),
  });
  expect((await sync(repo)).code).toBe(0);

  repo.commit({
    "mail/main.tf": BASE + configMap(namespace, "edited", { value: "two" }),
    "old/main.tf": BASE + configMap(namespace, "kept"),
    "wiki/main.tf": LOCAL + webApp(namespace, "wiki"),
  });
  expect((await sync(repo)).states).toEqual({ mail: "converged", old: "converged", wiki: "converged" });
  const names = async (plural: string) => Object.keys(await objectsIn(namespace, plural));
  expect(await Promise.all(["configmaps", "deployments", "services"].map(names))).toEqual([
    ["edited", "kept", "wiki"],
    ["wiki"],
    ["wiki"],
  ]);

  // Each might be taking the other's object, under a name that its files do not tell.
  const hidden = (text: string) => `\${base64decode("${btoa(text)}")}`;
  const computed = (name: string) => BASE + configMap(hidden(namespace), hidden(name), { label: name });
  repo.commit({ "mail/main.tf": computed("first"), "old/main.tf": computed("second") });
  expect((await sync(repo, "mail")).of("mail").why).toContain("edited, which this revision may give to old");
  expect((await sync(repo)).states).toEqual({ mail: "converged", old: "converged", wiki: "converged" });
});
