import { expect, test } from "vitest";
import { BACKEND, configMap, pathOf } from "../drift/fixtures.ts";
import { chart, release } from "../helm/releases.ts";
import { api, createNamespace, createRepository } from "../support/index.ts";
import { sync } from "./fleet.ts";

test.each([
  [
    "a typed resource",
    (namespace: string, to: string) => configMap("app", namespace, `{ colour = "red", a = "${to}" }`),
  ],
  ["a release", (namespace: string, greeting: string) => release(namespace, "app", { greeting })],
])("a hot fix that comes between the plan of %s and its apply is held", async (_, code) => {
  const namespace = await createNamespace("stale");
  const repo = createRepository({ "app/main.tf": BACKEND + code(namespace, "one"), ...chart("app/chart") });
  expect((await sync(repo)).state).toBe("converged");

  // A policy runs between the two, so this one plays the person.
  const policy = `kubectl -n ${namespace} patch configmap app -p '{"data":{"colour":"green"}}'`;
  repo.commit({
    "holdfast.yaml": JSON.stringify({ guard: { policy } }),
    "app/main.tf": BACKEND + code(namespace, "two"),
  });
  expect((await sync(repo)).reasons).toEqual([expect.stringMatching(/data.colour of ConfigMap \S+ is "green"/)]);
  expect((await api(pathOf(namespace, "configmaps", "app"))).data).toMatchObject({ colour: "green" });
});
