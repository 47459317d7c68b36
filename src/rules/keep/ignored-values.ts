/** No plan shows what an edit does to an attribute under `ignore_changes`, so its source is read before and after. */
import { isObject } from "../../base/json.ts";
import type { ResourceChange } from "../../engine/formats/plan.ts";
import { printPath } from "../../hcl/attribute-path.ts";
import { ignoredPaths } from "../../hcl/ignore-changes.ts";
import { valueAt } from "../../provider/values.ts";
import { blockOrigin } from "./source/blocks.ts";
import type { Draft } from "./source/draft.ts";
import { hashOfValue } from "./source/frame.ts";
import { instanceAt } from "./source/modules.ts";
import { memberIn, type Origin, Refusal, valueIn } from "./source/origin.ts";
import type { Root } from "./source/root-variables.ts";

interface Version {
  draft: Draft;
  root: Root;
}

/** The first ignored attribute of these resources that has another value in the second version, as `PATH of ADDRESS`. */
export function ignoredValueMoved(resources: ResourceChange[], before: Version, after: Version): string | undefined {
  for (const resource of resources.filter(({ change }) => change.after)) {
    const earlier = ignoredValues(resource, before);
    if (earlier.size === 0) continue;
    for (const [path, value] of ignoredValues(resource, after))
      if (earlier.get(path) !== value) return `${path || "an argument"} of ${resource.address}`;
  }
  return undefined;
}

function ignoredValues({ address, change }: ResourceChange, { draft, root }: Version): Map<string, string> {
  try {
    const { block, frame } = instanceAt(draft, root, address);
    const entries = ignoredPaths(block).map((path): [string, string] => {
      const steps = path.map((step) => (step.kind === "name" ? step.name : step.kind === "index" ? step.index : 0));
      const origin = steps.reduce<Origin | undefined>(
        (outer, step) => outer && memberIn(outer, String(step)),
        blockOrigin(block, frame),
      );
      const content = contentOf(origin, valueAt(change.after, steps));
      return [printPath(path), hashOfValue(content)];
    });
    return new Map(entries);
  } catch (error) {
    if (error instanceof Refusal) return new Map();
    throw error;
  }
}

/** A block does not list its arguments, so their names are taken from its `planned` value. */
function contentOf(origin: Origin | undefined, planned: unknown): unknown {
  switch (origin?.kind) {
    case "map": {
      const keys = origin.keys ?? (isObject(planned) ? Object.keys(planned) : []);
      return keys.map((key) => [key, contentOf(origin.get(key), valueAt(planned, [key]))]);
    }
    case "list":
      return origin.items.map((item, at) => contentOf(item, valueAt(planned, [at])));
    case "encoded":
      return contentOf(origin.document(), undefined);
    default:
      return origin && valueIn(origin);
  }
}
