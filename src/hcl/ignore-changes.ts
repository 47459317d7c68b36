import type { Block } from "./ast.ts";
import { type AttributePath, pathOf } from "./attribute-path.ts";
import { attributeOf, blocksOf, stringOf } from "./walk.ts";

/** The entries of a resource's `ignore_changes`. `all` is the empty path. */
export function ignoredPaths(resource: Block): AttributePath[] {
  return blocksOf(resource.body, "lifecycle").flatMap(({ body }) => {
    const value = attributeOf(body, "ignore_changes")?.value;
    if (value === undefined) return [];
    if (value.kind === "tuple") return value.items.map(pathOf).filter((path) => path !== undefined);
    return (value.kind === "variable" ? value.name : stringOf(value)) === "all" ? [[]] : [];
  });
}
