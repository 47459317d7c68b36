import fc from "fast-check";
import { expect, test } from "vitest";
import { inOrder, slots } from "../../src/reconcile/schedule.ts";

test("every node runs once, after its dependencies, and never more than the limit at a time", async () => {
  const graphs = fc.array(fc.array(fc.nat(30), { maxLength: 3 }), { maxLength: 30 });
  const property = fc.asyncProperty(graphs, fc.integer({ min: 1, max: 4 }), async (edges, limit) => {
    const after = (node: number) => (edges[node] ?? []).filter((other) => other < node);
    const slot = slots(limit);
    const done: number[] = [];
    let running = 0;
    await inOrder([...edges.keys()], after, (node) =>
      slot(async () => {
        expect(++running).toBeLessThanOrEqual(limit);
        expect(done).toEqual(expect.arrayContaining(after(node)));
        for (let turn = 0; turn < node % 5; turn++) await Promise.resolve();
        running--;
        done.push(node);
      }),
    );
    expect(done.sort((a, b) => a - b)).toEqual([...edges.keys()]);
  });
  await fc.assert(property, { seed: 1 });
});

test("an error stops its dependents, and is passed on only once the others have finished", async () => {
  const done: string[] = [];
  const visit = async (node: string) => {
    if (node === "broken") throw new Error("broken");
    await new Promise(setImmediate);
    done.push(node);
  };
  await expect(
    inOrder(["broken", "after", "apart"], (node) => (node === "after" ? ["broken"] : []), visit),
  ).rejects.toThrow("broken");
  expect(done).toEqual(["apart"]);
});
