import { mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { initRepository, type Repository, repositoryAt } from "../../lab/repository.ts";
import { identify } from "../../src/base/process-id.ts";
import { adoptLocalState, HANDED_OVER, noteHandover } from "../../src/checkout/handover.ts";
import { type Checkout, openCheckout } from "../../src/checkout/in-place.ts";
import { createIsolated } from "../../src/checkout/isolated.ts";
import type { Applied, JournalEntry } from "../../src/ledger/records.ts";
import { withReverts } from "../../src/reconcile/blame/reverts.ts";
import { handBack } from "../../src/server/serve.ts";

const env = {
  ...process.env,
  GIT_CONFIG_GLOBAL: "/dev/null",
  GIT_AUTHOR_NAME: "Test",
  GIT_COMMITTER_NAME: "Test",
  EMAIL: "test@example.com",
};
const { signal } = new AbortController();

async function open(directory: string): Promise<Checkout> {
  const checkout = await openCheckout(directory, env);
  onTestFinished(() => checkout.ledger.close());
  return checkout;
}

async function handedOver(
  files: Record<string, string>,
): Promise<{ origin: Repository; clone: Repository; data: string }> {
  const data = realpathSync(mkdtempSync(join(tmpdir(), "holdfast-")));
  onTestFinished(() => rmSync(data, { recursive: true, force: true }));
  const [origin, clone] = [initRepository(join(data, "origin"), env), repositoryAt(join(data, "clone"))];
  origin.commit(files);
  origin.git("clone", origin.dir, clone.dir);
  await noteHandover({ checkout: origin.dir, clone: clone.dir, prefix: "" }, env);
  return { origin, clone, data };
}

test("state is not handed back while an engine is at work on it", async () => {
  const { origin, clone } = await handedOver({ "a/main.tf": "" });
  const [{ repo }, { ledger }] = [await open(origin.dir), await open(clone.dir)];
  // This process stands in for the engine.
  const journal = { run: "one", step: { process: identify(process.pid) } } as JournalEntry;
  await ledger.updateStack("a", (record) => ({ ...record, journal }));
  await expect(handBack(repo, signal)).rejects.toThrow("an engine is still at work on a");
  await ledger.updateStack("a", ({ path }) => ({ path }));
  expect(await handBack(repo, signal)).toMatchObject({ states: [] });
});

test("a ledger out of reach stops the handing back only after a daemon that ended in a run", async () => {
  const { origin, clone, data } = await handedOver({ "a/main.tf": "" });
  const { repo } = await open(origin.dir);
  clone.write({ "holdfast.yaml": "ledger: [", "a/terraform.tfstate": "newer" });
  writeFileSync(join(data, "applying"), "");
  await expect(handBack(repo, signal)).rejects.toThrow("its engines cannot be found");
  rmSync(join(data, "applying"));
  expect(await handBack(repo, signal)).toMatchObject({ states: [origin.path("a/terraform.tfstate")] });
});

test("state comes back from a spare checkout, and under any name, which a new clone then gets", async () => {
  const named = 'terraform {\n  backend "local" { path = "state.json" }\n}\n';
  const { origin, clone, data } = await handedOver({ "a/main.tf": "", "b/main.tf": named });
  const { repo, head } = await open(clone.dir);
  const spare = await createIsolated(repo, head.id, join(data, "spare-one"));
  writeFileSync(join(spare.top, "a/terraform.tfstate"), "of a");
  clone.write({ "b/state.json": "of b" });
  await handBack((await open(origin.dir)).repo, signal);
  expect([origin.read("a/terraform.tfstate"), origin.read("b/state.json")]).toEqual(["of a", "of b"]);

  origin.git("clone", origin.dir, clone.dir);
  await adoptLocalState({ checkout: origin.dir, clone: clone.dir, prefix: "" }, env);
  expect(clone.read("b/state.json")).toBe("of b");
});

test("no revert is offered for a stack that is refused because a daemon has its state", async () => {
  const { origin } = await handedOver({ "a/main.tf": 'terraform {\n  backend "local" {}\n}\n' });
  const applied = { revision: (await open(origin.dir)).revision, fingerprint: "earlier" } as Applied;
  origin.commit({ "a/outputs.tf": 'output "it" { value = 1 }' });
  const checkout = await open(origin.dir);
  const revertAfter = async (reason: string): Promise<string | undefined> => {
    const row = { path: "a", directory: "a", state: "failed" as const, ran: true, reasons: [reason] };
    const records = new Map([["a", { path: "a", applied }]]);
    return (await withReverts(checkout, { revision: checkout.head.id, stacks: [row] }, records)).stacks[0]?.revert;
  };
  expect(await revertAfter("the plan failed")).toMatch(/^git revert/);
  expect(await revertAfter(HANDED_OVER)).toBeUndefined();
});
