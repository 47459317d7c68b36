import fc from "fast-check";
import { expect, test } from "vitest";
import { data, LOCAL, sync } from "../reconcile/fleets.ts";
import { createNamespace, createRepository } from "../support/index.ts";
import { configMap, imported, uidsIn } from "./objects.ts";

const STACKS = ["a", "b", "c"];
// ConfigMaps may be deleted unasked, so nothing but the guards under test keeps them.
const NAMES = ["one", "two", "three", "four"];
const TYPES = ["kubernetes_config_map", "kubernetes_config_map_v1", "kubernetes_manifest"];

interface Block {
  name: string;
  stack: string;
  label: string;
  type: string;
  imports: boolean;
}

const edits = fc.record({
  verb: fc.constantFrom("move", "move", "copy", "rename", "retype"),
  pick: fc.nat(100),
  shift: fc.constantFrom(1, 2),
  imports: fc.boolean(),
});
const steps = fc.record({
  edits: fc.array(edits, { minLength: 1, maxLength: 2 }),
  /** A stack that is synced by itself before the others. */
  first: fc.option(fc.constantFrom(...STACKS), { freq: 2 }),
});

type Edit = typeof edits extends fc.Arbitrary<infer Value> ? Value : never;

function edited(blocks: Block[], { verb, pick, shift, imports }: Edit, label: string): Block[] {
  const block = blocks[pick % blocks.length] as Block;
  const after = (all: string[], one: string) => all[(all.indexOf(one) + shift) % all.length] as string;
  const rest = blocks.filter((other) => other !== block);
  if (verb === "rename") return [...rest, { ...block, label, imports }];
  if (verb === "retype") return [...rest, { ...block, label, type: after(TYPES, block.type), imports }];
  return [...(verb === "move" ? rest : blocks), { ...block, label, stack: after(STACKS, block.stack), imports }];
}

function filesOf(namespace: string, blocks: Block[]): Record<string, string> {
  const hcl = ({ name, label, type, imports }: Block): string => {
    if (type !== "kubernetes_manifest") {
      const id = `${namespace}/${name}`;
      return configMap(namespace, name, { label, type }) + (imports ? imported(`${type}.${label}`, id) : "");
    }
    const manifest = { apiVersion: "v1", kind: "ConfigMap", metadata: { name, namespace }, data: { key: "one" } };
    const id = `apiVersion=v1,kind=ConfigMap,namespace=${namespace},name=${name}`;
    const resource = `resource "${type}" "${label}" {\n  manifest = ${JSON.stringify(manifest)}\n}\n`;
    return resource + (imports ? imported(`${type}.${label}`, id) : "");
  };
  const fileOf = (stack: string) => blocks.filter((block) => block.stack === stack).map(hcl);
  return Object.fromEntries(STACKS.map((stack) => [`${stack}/main.tf`, LOCAL + data("keep") + fileOf(stack).join("")]));
}

test.each(fc.sample(fc.array(steps, { minLength: 3, maxLength: 3 }), { seed: 13, numRuns: 3 }).map((one) => [one]))(
  "no object that git declares loses its uid, however its blocks are moved, copied, renamed and retyped (%#)",
  async (history) => {
    const namespace = await createNamespace();
    let blocks = NAMES.map(
      (name, index) => ({ name, label: name, stack: STACKS[index % 2], type: TYPES[index % 3] }) as Block,
    );
    const repo = createRepository(filesOf(namespace, blocks));
    expect((await sync(repo)).code).toBe(0);
    const uids = await uidsIn(namespace, "configmaps");
    expect(Object.keys(uids)).toHaveLength(NAMES.length);

    let labels = 0;
    for (const step of history) {
      for (const edit of step.edits) blocks = edited(blocks, edit, `block_${labels++}`);
      repo.commit(filesOf(namespace, blocks));
      if (step.first) await sync(repo, step.first);
      const { stdout } = await sync(repo);
      expect(await uidsIn(namespace, "configmaps"), JSON.stringify({ blocks, step }) + stdout).toEqual(uids);
    }
  },
);
