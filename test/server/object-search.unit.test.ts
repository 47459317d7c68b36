import { expect, it } from "vitest";
import type { StackInventory } from "../../src/ledger/inventory.ts";
import type { Ledger } from "../../src/ledger/ledger.ts";
import type { StackRecord } from "../../src/ledger/records.ts";
import { findObjects } from "../../src/reconcile/objects.ts";
import { ObjectSearch } from "../../src/server/daemon/object-search.ts";
import { appliedAt } from "../run/in-memory.ts";

function inventoryOf(namespace: string, size: number): StackInventory {
  const items = Array.from({ length: size }, (_, index) => ({
    address: `kubernetes_config_map_v1.c${index}`,
    type: "kubernetes_config_map_v1",
    object: { apiVersion: "v1", kind: "ConfigMap", namespace, name: `c${index}` },
  }));
  return { items };
}

/** With a stand-in for the ledger, which notes what is read. */
function fleetOf(stacks: number, size: number) {
  const paths = Array.from({ length: stacks }, (_, index) => `s${index}`);
  const inventories = new Map(paths.map((path) => [path, inventoryOf(path, size)]));
  const records = new Map(paths.map((path): [string, StackRecord] => [path, { path, applied: appliedAt("now") }]));
  const reads: string[] = [];
  const inventory = {
    all: async () => reads.push("all") && inventories,
    of: async (path: string) => reads.push(path) && inventories.get(path),
  };
  const source = { ledger: { inventory, stacks: async () => records } as unknown as Ledger, env: {} };
  return { inventories, records, reads, source, search: new ObjectSearch() };
}

it("reads 100,000 objects once for many searches, and then only the stack that has run", async () => {
  const { inventories, records, reads, source, search } = fleetOf(2000, 50);
  const first = await search.page(source, records, { limit: 100 });
  expect([first.total, first.objects.length]).toEqual([100_000, 100]);
  expect((await search.page(source, records, { query: "configmap/s1999/", limit: 100 })).total).toBe(50);

  inventories.set("s7", inventoryOf("s7", 51));
  records.set("s7", { path: "s7", applied: appliedAt("now", { run: "later" }) });
  records.delete("s8");
  expect((await search.page(source, records, { limit: 1 })).total).toBe(99_951);
  expect(reads).toEqual(["all", "s7"]);
});

it("gives in pages what the command gives whole", async () => {
  const { records, source, search } = fleetOf(12, 5);
  const query = "s1*c CONFIG";
  const pages = [];
  for (const offset of [0, 10, 20])
    pages.push(...(await search.page(source, records, { query, offset, limit: 10 })).objects);
  expect(pages).toHaveLength(15);
  expect(pages).toEqual((await findObjects(source, { query })).objects);
});

it("takes a stack by its whole id, reads no other, and says if its objects are not known", async () => {
  const { inventories, records, reads, source, search } = fleetOf(12, 5);
  expect((await search.page(source, records, { stack: "s1" })).objects.map(({ stack }) => stack)).toEqual(
    Array(5).fill("s1"),
  );
  expect(reads).toEqual(["s1"]);
  inventories.delete("s2");
  records.set("s2", { path: "s2", applied: appliedAt("now", { inventory: undefined }) });
  expect(await search.page(source, records, { stack: "s2" })).toEqual({ objects: [], total: 0, noInventory: ["s2"] });
});
