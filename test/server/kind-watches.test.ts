/** The daemon's watches on a real API server, with no engine. */
import { expect, onTestFinished, test } from "vitest";
import { KubeClient } from "../../src/kube/client.ts";
import { CONFIG_MAP } from "../../src/kube/kinds.ts";
import { findConnection } from "../../src/kube/kubeconfig.ts";
import { byKind, KindWatches, type ObjectsOfKind, type StackObject } from "../../src/server/daemon/kind-watches.ts";
import { createNamespace, engineEnv, eventually } from "../support/index.ts";

const client = new KubeClient(findConnection(engineEnv()), engineEnv());
const mapOf = (stack: string, namespace: string, name: string): StackObject => ({
  stack,
  client,
  object: { ...CONFIG_MAP, namespace, name },
});

test("objects of one kind share a watch, which keeps to their namespace if they have only one", () => {
  const [one, two, elsewhere] = [mapOf("a", "x", "one"), mapOf("b", "x", "one"), mapOf("c", "y", "one")];
  expect(byKind([one, two])).toMatchObject([{ namespace: "x", stacks: new Map([["x/one", ["a", "b"]]]) }]);
  expect(byKind([one, elsewhere, two]).map(({ namespace }) => namespace)).toEqual([undefined]);
});

test("a watch goes on for new objects of its kind, and gives way to one of another namespace", async () => {
  const [first, second] = [await createNamespace("watches"), await createNamespace("watches")];
  const heard: string[] = [];
  const watches = new KindWatches<ObjectsOfKind>(({ stacks }, event) => {
    if (event.type === "listed") heard.push("listed");
    const { namespace, name } = event.type === "added" ? event.object.metadata : { namespace: "", name: "" };
    heard.push(...(stacks.get(`${namespace}/${name}`) ?? []));
  });
  onTestFinished(() => watches.cover([]));
  const create = (namespace: string, name: string): Promise<unknown> =>
    client.create(CONFIG_MAP, { metadata: { namespace, name } });

  watches.cover(byKind([mapOf("a", first, "one")]));
  await eventually(() => expect(heard).toEqual(["listed"]));
  watches.cover(byKind([mapOf("a", first, "one"), mapOf("b", first, "two")]));
  await create(first, "two");
  await eventually(() => expect(heard).toEqual(["listed", "b"]));

  watches.cover(byKind([mapOf("c", second, "one")]));
  await eventually(() => expect(heard).toEqual(["listed", "b", "listed"]));
  await create(first, "one");
  await create(second, "one");
  await eventually(() => expect(heard).toEqual(["listed", "b", "listed", "c"]));
});
