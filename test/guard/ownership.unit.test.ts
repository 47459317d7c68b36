import { describe, expect, test } from "vitest";
import type { Declarations } from "../../src/fleet/declared.ts";
import { judgeCluster, type Placement } from "../../src/guard/cluster.ts";
import { deletedWith } from "../../src/guard/containers.ts";
import { judgeOwnership, type Neighbours } from "../../src/guard/ownership.ts";
import { judgeRecreation } from "../../src/guard/recreation.ts";
import type { Touch } from "../../src/guard/touches.ts";
import { keyOf, type Managed, type Owner } from "../../src/ledger/inventory.ts";

const EAST = { server: "https://east", uid: "e" };
const WEST = { server: "https://west", uid: "w" };
const TYPE = "kubernetes_config_map_v1";

function map(more: Partial<Managed> = {}): Managed {
  const object = { apiVersion: "v1", kind: "ConfigMap", namespace: "mail", name: "settings" };
  return { address: `${TYPE}.main`, type: TYPE, object, cluster: EAST, ...more };
}

describe("what a plan of the stack a may do to a ConfigMap", () => {
  const owned = (...owners: Owner[]) => ({ owners: new Map([[keyOf(map()), owners]]) });
  const byB = (more?: Partial<Managed>) => owned({ stack: "b", managed: map(more) });
  const bDeclares = (name: string[] | undefined, more: Partial<Declarations> = {}, has: Managed[] = []) => {
    const resources = name ? [{ block: `${TYPE}.new`, type: TYPE, namespace: ["mail"], name }] : [];
    return { pending: [{ stack: "b", declares: { resources, imports: [], partial: false, ...more }, has }] };
  };
  const bIsNew = (more: Partial<Declarations>, ...words: string[]) => ({
    pending: bDeclares(undefined, more).pending.map((one) => ({ ...one, words: new Set(words) })),
  });
  const bHasChanged = (namespace: string, goesFirst: boolean, ...words: string[]) => {
    const has = [map({ object: { apiVersion: "v1", kind: "Secret", namespace, name: "other" } })];
    const { pending } = bDeclares(undefined, { partial: true }, has);
    return { pending: pending.map((one) => ({ ...one, goesFirst, words: new Set(words) })) };
  };
  const only = (type: string) => ({ resources: [{ block: `${type}.new`, type, name: ["", ""], namespace: ["", ""] }] });
  const reserved = (stack: string): Owner => ({ stack, managed: map({ reserved: true }) });
  const imports = [{ type: TYPE, id: "mail/settings" }];
  const inTheWest = [map({ object: { apiVersion: "v1", kind: "Secret", name: "other" }, cluster: WEST })];

  test.each<[Touch["verb"], string, Partial<Neighbours>, RegExp | undefined]>([
    ["delete", "nobody else has", {}, undefined],
    ["keep", "b has too", byB(), undefined],
    ["create", "b has", byB(), /which b manages/],
    ["import", "b has", byB(), /which b manages/],
    ["replace", "b has", byB(), /which b manages/],
    ["delete", "b has", byB(), /which b manages/],
    ["create", "b has in another cluster", byB({ cluster: WEST }), undefined],
    ["create", "b only patches", byB({ patch: { manager: "b" } }), undefined],
    ["import", "b gives up", { ...byB(), ...bDeclares(undefined) }, undefined],
    ["create", "b gives up", { ...byB(), ...bDeclares(undefined) }, /yet to hand over/],
    [
      "import",
      "b may have in code that cannot be read",
      { ...byB(), ...bDeclares(undefined, { partial: true }) },
      /b manages/,
    ],
    ["import", "the removed b had", { ...byB(), removed: ["b"] }, undefined],
    ["import", "it reserved before b", owned(reserved("a"), reserved("b")), undefined],
    ["import", "it reserved after b", owned(reserved("b"), reserved("a")), /b manages/],
    ["delete", "b now declares", bDeclares(["settings"]), /gives to b/],
    ["delete", "b may now declare", bDeclares(["sett", ""]), /may give to b/],
    ["delete", "the new b's remote module may have", bIsNew({ partial: true }, "mail"), /may give to b/],
    ["delete", "the new b's chart may have", bIsNew(only("helm_release"), "mail"), /may give to b/],
    ["delete", "the new b may have under a computed name", bIsNew(only(TYPE), "mail"), /may give to b/],
    ["delete", "is in a namespace that the new b does not name", bIsNew({ partial: true }, "shop"), undefined],
    ["delete", "is of no kind that the new b has", bIsNew(only("kubernetes_secret_v1"), "mail"), undefined],
    ["delete", "b's remote module may gain in its namespace", bHasChanged("mail", true), /may give to b/],
    ["delete", "is in a namespace that b names", bHasChanged("shop", true, "mail"), /may give to b/],
    ["delete", "is in a namespace that b keeps out of", bHasChanged("shop", true, "settings"), undefined],
    ["delete", "b, which cannot go first, does not name", bHasChanged("mail", false), undefined],
    ["delete", "b, which cannot go first, names", bHasChanged("mail", false, "settings"), /may give to b/],
    ["delete", "b now imports", bDeclares(undefined, { imports }), /gives to b/],
    ["delete", "b declares in another cluster", bDeclares(["settings"], {}, inTheWest), undefined],
    ["delete", "is not the one that b now declares", bDeclares(["other"]), undefined],
  ])("%s one that %s", (verb, _, neighbours, reason) => {
    const around = { owners: new Map(), pending: [], removed: [], ...neighbours };
    const reasons = judgeOwnership("a", [{ verb, managed: map() }], around).map((objection) => objection.reason);
    expect(reasons).toEqual(reason ? [expect.stringMatching(reason)] : []);
  });
});

test.each<[string, Touch, string[] | undefined]>([
  ["created under another name", { verb: "create", managed: map({ address: `${TYPE}.new` }) }, ["moved"]],
  [
    "created as another type",
    { verb: "create", managed: map({ address: "kubernetes_manifest.main", type: "kubernetes_manifest" }) },
    ["removed", "import"],
  ],
  ["imported under another name", { verb: "import", managed: map({ address: `${TYPE}.new` }) }, ["removed"]],
  [
    "created in another cluster",
    { verb: "create", managed: map({ address: `${TYPE}.new`, cluster: WEST }) },
    undefined,
  ],
])("the blocks that settle an object which is deleted, and %s", (_, twin, blocks) => {
  const objections = judgeRecreation("a", [{ verb: "delete", managed: map() }, twin]);
  expect(objections.map(({ fixes }) => fixes?.map(({ block }) => block))).toEqual(blocks ? [blocks] : []);
});

test.each<[string, Partial<Placement>, "passes" | "held" | "held with the fleet"]>([
  ["its own cluster", {}, "passes"],
  ["its own cluster at a new address", { facing: { ...EAST, server: "https://new" } }, "passes"],
  ["a cluster that was rebuilt", { facing: { ...EAST, uid: "new" }, found: undefined }, "held with the fleet"],
  ["an empty cluster elsewhere", { facing: WEST, found: undefined }, "held with the fleet"],
  ["a cluster elsewhere with a namesake", { facing: WEST, found: map({ uid: "2" }) }, "held"],
  ["an unknown cluster that has its object", { facing: undefined }, "passes"],
  ["an unknown cluster with a namesake", { facing: undefined, found: map({ uid: "2" }) }, "held"],
])("a plan that faces %s", (_, change, expected) => {
  const [objection] = judgeCluster([
    { recorded: map({ uid: "1" }), facing: EAST, found: map({ uid: "1" }), ...change },
  ]);
  expect(objection ? (objection.fleetApproval ? "held with the fleet" : "held") : "passes").toBe(expected);
});

describe("what of other stacks goes with an object", () => {
  const named = (apiVersion: string, kind: string, name: string, cluster = EAST): Managed =>
    map({ address: name, object: { apiVersion, kind, name }, cluster });
  const definition = named("apiextensions.k8s.io/v1", "CustomResourceDefinition", "widgets.example.com");
  const items = [
    map(),
    named("example.com/v2", "Widget", "widget"),
    named("example.com/v1", "Gadget", "gadget"),
    named("example.org/v1", "Widget", "of-another-group"),
    named("example.com/v1", "Widget", "in-the-west", WEST),
    { ...named("example.com/v1", "Widget", "only-patched"), patch: { manager: "b" } },
  ];

  test.each<[string, Managed, string | undefined, string[]]>([
    ["a namespace", named("v1", "Namespace", "mail"), undefined, ["settings"]],
    ["a definition", definition, "Widget", ["widget"]],
    ["a definition that cannot be read", definition, undefined, ["widget", "gadget"]],
  ])("%s", (_, container, kind, names) => {
    expect(deletedWith(container, items, kind).map(({ managed }) => managed.object?.name)).toEqual(names);
  });

  test("leaves room in a hold for the other guards, and suggests no block", () => {
    const widgets = Array.from({ length: 60 }, (_, at) => named("example.com/v1", "Widget", `widget-${at}`));
    const owners = new Map(widgets.map((managed) => [keyOf(managed), [{ stack: "b", managed }]]));
    const objections = judgeOwnership("a", deletedWith(definition, widgets), { owners, pending: [], removed: [] });
    expect(objections.map(({ party, fixes }) => [party, fixes])).toEqual(Array(10).fill(["b", undefined]));
  });
});
