import { expect, it } from "vitest";
import { mentionsIn } from "../../web/src/parts/mentions.ts";

const STACKS = new Set([
  ".",
  "a",
  "vault",
  "manual",
  "shop@staging",
  "shop/web",
  "apps/db",
  "apps/db two, (old)",
  "ящик",
]);

it.each([
  "waits for [vault] (failed)",
  "waits for [.] (held)",
  "waits for [ящик] (running)",
  "waits for [apps/db two, (old)] (locked)",
  "waits for the first apply of [apps/db]",
  "waits for a free slot: see `parallelism`",
  "waits for wave 1 (*@staging): [shop@staging] is unhealthy: Deployment shop/web: 0 of 2 ready",
  "waits for wave 1 (vault): [a], [vault] and 4 more have yet to converge",
  "the change to apps/db/main.tf has failed in 2 stacks: [a], [shop/web]",
  "outputs changed: [vault], [apps/db]",
  "cannot be planned until [vault] has been applied",
  "the plan deletes it, which [apps/db] manages as a.b",
  "this revision may give to [apps/db]. Sync again after that stack",
  "drift: admission, manual",
  "cannot reach vault (a timeout)",
  "changed: shop/web/main.tf, apps/db.tf",
  "",
])("links the bracketed stacks, and no others, in: %s", (marked) => {
  const pieces = mentionsIn(marked.replace(/[[\]]/g, ""), STACKS);
  expect(pieces.map(({ text, isStack }) => (isStack ? `[${text}]` : text)).join("")).toBe(marked);
});
