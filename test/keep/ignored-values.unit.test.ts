// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are HCL's templates
import { expect, test } from "vitest";
import { ignoredValueMoved } from "../../src/rules/keep/ignored-values.ts";
import { Draft } from "../../src/rules/keep/source/draft.ts";
import { beforeAndAfter, memoryTree, resourceChange } from "./in-memory.ts";

test.each<[string, string, string | undefined]>([
  ['image = "app:${local.tag}"', "[image]", "image of x_y.z"],
  ["image = upper(local.tag)", "all", "an argument of x_y.z"],
  ["spec { tags = { a = local.tag } }", "[spec]", "spec of x_y.z"],
  ["spec { tags = { a = local.tag, b = 1 } }", '[spec[0].tags["b"]]', undefined],
  ["image = jsonencode({ a = local.tag })", "[image]", "image of x_y.z"],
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
