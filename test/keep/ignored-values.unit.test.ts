// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are HCL's templates
import { expect, test } from "vitest";
import { ignoredValueMoved } from "../../src/rules/keep/ignored-values.ts";
import { Draft } from "../../src/rules/keep/source/draft.ts";
import { beforeAndAfter, type Files, memoryTree, resourceChange } from "./in-memory.ts";

test.each<[string, string, string | undefined]>([
  ['image = "app:${local.tag}"', "[image]", "image of x_y.z"],
  ["image = upper(local.tag)", "all", "an argument of x_y.z"],
  ["spec { tags = { a = local.tag } }", "[spec]", "spec of x_y.z"],
  ["spec { tags = { a = local.tag, b = 1 } }", '[spec[0].tags["b"]]', undefined],
  ["image = jsonencode({ a = local.tag })", "[image]", "image of x_y.z"],
  ['image = "${data.a.b.c}:${local.tag}"', "[image]", "image of x_y.z"],
  ["image = lower(base64gzip(local.tag))", "[image]", "image of x_y.z"],
  ["image = base64gzip(local.other)", "[image]", undefined],
  ["image = local.other", "[image]", undefined],
  ["image = data.a.b.c", "[image]", undefined],
  ["image = local.tag", "[spec]", undefined],
])("an edit of a local reaches %s under ignore_changes = %s", (argument, ignored, moved) => {
  const [before, after] = beforeAndAfter({
    "app/main.tf": `locals {\n  tag = "«a→b»"\n  other = 1\n}
resource "x_y" "z" {\n  ${argument}\n  lifecycle { ignore_changes = ${ignored} }\n}\n`,
  }).map((files) => {
    const tree = memoryTree(files);
    const root = { name: "app", isUnit: false, fromEnvironment: [], values: {}, varFiles: [] };
    return { draft: new Draft(tree), root: { ...root, directories: [`${tree.root}/app`] } };
  });
  const planned = { image: "", spec: [{ tags: {} }] };
  expect(before && after && ignoredValueMoved([resourceChange("x_y.z", planned, planned)], before, after)).toBe(moved);
});

const IGNORING =
  'variable "tag" {}\nresource "x_y" "z" {\n  image = "app:${var.tag}"\n  lifecycle { ignore_changes = [image] }\n}\n';
const CALLING = 'variable "tag" {}\nmodule "inner" {\n  source = "./inner"\n  tag = var.tag\n}\n';
const callWith = (tag: string): Files => ({
  "app/main.tf": `locals {\n  tag = "«a→b»"\n}\nmodule "far" {\n  source = "acme/app/x"\n  tag = ${tag}\n}\n`,
});

test.each<[string, Files, Files, string, boolean]>([
  ["a remote module", callWith("local.tag"), { far: IGNORING }, "module.far.x_y.z", true],
  [
    "a module of that one",
    callWith("local.tag"),
    { far: CALLING, "far.inner": IGNORING },
    "module.far.module.inner.x_y.z",
    true,
  ],
  ["a module that is given another value", callWith('"c"'), { far: IGNORING }, "module.far.x_y.z", false],
  ["a unit's remote source", { "app/terragrunt.hcl": 'inputs = { tag = "«a→b»" }\n' }, { "": IGNORING }, "x_y.z", true],
])("an ignored attribute is read in %s", (_, marked, modules, address, moves) => {
  const installed = new Map(
    Object.entries(modules).map(([calls, text]) => [calls, [{ filename: "main.tf", text, readOnlyReason: "remote" }]]),
  );
  const [before, after] = beforeAndAfter(marked).map((files) => {
    const tree = memoryTree(files);
    const root = { name: "app", isUnit: "app/terragrunt.hcl" in files, fromEnvironment: [], values: {}, varFiles: [] };
    return { draft: new Draft(tree), root: { ...root, installed, directories: [`${tree.root}/app`] } };
  });
  const moved = before && after && ignoredValueMoved([resourceChange(address, {}, { image: "" })], before, after);
  expect(moved).toBe(moves ? `image of ${address}` : undefined);
});
