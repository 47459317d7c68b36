/** Which files a run keeps as they are, and how the fleet is read around them. */
import { join } from "node:path";
import { expect, test } from "vitest";
import { repositoryAt } from "../../lab/repository.ts";
import { Footprints } from "../../src/checkout/footprints.ts";
import type { Checkout } from "../../src/checkout/in-place.ts";
import { loadFleet } from "../../src/fleet/load.ts";
import { patchedWorkTree } from "../../src/git/patched-tree.ts";
import { openRepository } from "../../src/git/repository.ts";
import { workTree } from "../../src/git/work-tree.ts";
import { Clone } from "../../src/server/daemon/clone.ts";
import { Pins } from "../../src/server/daemon/pins.ts";
import { parseRemote } from "../../src/server/daemon/remote.ts";
import { createRepository, type Files, temporaryDirectory } from "../support/index.ts";
import { BACKEND, stackRunning } from "./served.ts";

const { env } = process;
const calls = (name: string): string => `${BACKEND}module "it" {\n  source = "../../modules/${name}"\n}\n`;
const FLEET: Files = {
  "infra/holdfast.yaml": "stacks: [{ match: app, hooks: { before: ./hooks/before } }]",
  "infra/hooks/before": "true",
  "infra/app/main.tf": calls("mine"),
  "infra/app/inner/main.tf": BACKEND,
  "infra/other/main.tf": calls("theirs"),
  "modules/mine/main.tf": 'locals {\n  text = file("${path.module}/motd.md")\n}\n',
  "modules/mine/motd.md": "hello",
  "modules/theirs/main.tf": "locals { theirs = 1 }",
  "lib/común file.sh": "",
};

test("a run pins its inputs, its directory, its hooks and whatever is nobody's", async () => {
  const tree = await workTree(await openRepository(createRepository(FLEET).path("infra"), env));
  const fleet = loadFleet(tree, { env });
  const footprints = new Footprints(fleet, tree);
  const [app] = fleet.stacks;
  const verdict = (name: string): string => {
    const file = { path: name.replace(/^\+/, ""), added: name.startsWith("+") };
    return footprints.reads(app, file) ? "reads" : footprints.mayRead(app, file) ? "may read" : "free";
  };
  const expected = {
    "infra/app/main.tf": "reads",
    "+infra/app/scripts/new.sh": "reads",
    "modules/mine/motd.md": "reads",
    "+modules/mine/more.tf": "reads",
    "+infra/hooks/library": "reads",
    "lib/común file.sh": "may read",
    "+lib/new.sh": "may read",
    "+modules/mine/files/deep/new.yaml": "may read",
    "infra/holdfast.yaml": "free",
    "infra/app/README.md": "free",
    "infra/app/inner/main.tf": "free",
    "infra/other/notes.txt": "free",
    "modules/theirs/main.tf": "free",
    "+infra/new/main.tf": "free",
  };
  expect(Object.fromEntries(Object.keys(expected).map((name) => [name, verdict(name)]))).toEqual(expected);
});

test("a stack that is bound to the clone waits for a file that is no input only if a command could read it", async () => {
  const bound = "locals {\n  here = abspath(path.root)\n}\n";
  const { dir } = createRepository({
    "holdfast.yaml": "stacks: [{ match: hooked, hooks: { before: make } }]",
    "free/main.tf": stackRunning("1", "make"),
    "hooked/main.tf": BACKEND + bound,
    "plain/main.tf": BACKEND + bound,
    "scripted/main.tf": stackRunning("1", "make") + bound,
    "lib/rules.mk": "",
  });
  const tree = await workTree(await openRepository(dir, env));
  const checkout = { root: dir, tree, fleet: loadFleet(tree, { env }) } as Checkout;
  const pins = new Pins();
  pins.heldBack = [{ path: "lib/rules.mk", added: false }];
  const places = checkout.fleet.stacks.map((stack) => [stack.path, pins.placeFor(checkout, stack, "local")]);
  const waits = { waits: expect.stringContaining("lib/rules.mk") };
  expect(Object.fromEntries(places)).toEqual({
    free: { in: "spare" },
    hooked: waits,
    plain: { in: "clone" },
    scripted: waits,
  });
});

test.each<[string, Files]>([
  ["edits", { "modules/mine/motd.md": "bye", "infra/other/main.tf": calls("mine"), "lib/común file.sh": "x" }],
  ["a new stack and a new file", { "infra/new/deep/main.tf": BACKEND, "modules/mine/more.tf": "locals { a = 1 }" }],
  ["deletions", { "infra/other": null, "modules/mine/motd.md": null }],
  ["a directory that becomes a symlink", { "modules/theirs": { symlink: "mine" } }],
  ["a file that becomes a directory", { "modules/mine/motd.md": null, "modules/mine/motd.md/text": "x" }],
])("with %s held back, the fleet reads as it will once they have moved", async (_name, changes) => {
  const origin = createRepository(FLEET);
  const top = join(temporaryDirectory(), "clone");
  const clone = new Clone(
    { top, env },
    { remote: parseRemote(origin.dir, "/", env), path: "." },
    new AbortController().signal,
  );
  await clone.moveTo((await clone.fetch()).id);
  origin.commit(changes);
  const { id } = await clone.fetch();
  const repo = await openRepository(join(top, "infra"), env);
  const before = repositoryAt(top).read("modules/mine/motd.md");

  const heldBack = (await clone.moveTo(id, { keep: () => true })).map(({ path }) => path);
  expect(repositoryAt(top).read("modules/mine/motd.md")).toBe(before);
  const patched = loadFleet(await patchedWorkTree(repo, id, heldBack), { env });
  expect(await clone.moveTo(id, { keep: () => false })).toEqual([]);
  expect(repositoryAt(top).git("status", "--porcelain")).toBe("");
  expect(patched).toEqual(loadFleet(await workTree(repo), { env }));
});
