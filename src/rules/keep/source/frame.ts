import { resolve } from "node:path";
import { digest } from "../../../base/digest.ts";
import type { Expression } from "../../../hcl/ast.ts";
import { evaluate, isBuiltin } from "../../../hcl/evaluate.ts";
import type { Data } from "../../../hcl/print.ts";
import { unknown, type Value } from "../../../hcl/value.ts";
import { walkExpression } from "../../../hcl/walk.ts";
import type { Draft, Source } from "./draft.ts";
import { type Origin, typedLike, valueIn } from "./origin.ts";

/** What an expression can see from where it is written. */
export interface Frame {
  draft: Draft;
  source: Source;
  /** The directories that a relative path is tried in, absolute. */
  bases: string[];
  /** A root name such as `var` or `each`. */
  name(name: string): Origin | undefined;
  /** The names that differ from one instance or element to the next: `each`, `count`, and those of loops. */
  iterators?: string[];
  /** A function that only this kind of file has. */
  call?(name: string, args: Value[]): Origin | undefined;
  /** Follows an expression. It is passed along, since expressions, calls and templates contain one another. */
  follow(node: Expression, frame: Frame): Origin;
}

const READERS = new Set(["file", "templatefile", "yamldecode"]);

/** A frame in which `names` hide those of `frame`. */
export function withNames(frame: Frame, names: Record<string, Origin>): Frame {
  const iterators = [...(frame.iterators ?? []), ...Object.keys(names)];
  return { ...frame, iterators, name: (name) => (Object.hasOwn(names, name) ? names[name] : frame.name(name)) };
}

export function evaluateIn(frame: Frame, expression: Expression): Value {
  return evaluate(expression, {
    variable: (name) => valueIn(frame.name(name)),
    call(name, args, node) {
      const origin = frame.call?.(name, args) ?? (READERS.has(name) ? frame.follow(node, frame) : undefined);
      if (origin) return valueIn(origin);
      // The result is not known, but one call can still be told from another with other arguments.
      return isBuiltin(name) ? undefined : unknown(`${name}(${hashOfValue(args)}) is left to the engine`);
    },
  });
}

export function hashOfValue(value: unknown): string {
  return digest(JSON.stringify([value], (_, item) => (item instanceof Map ? [...item] : item)));
}

export function fileAt({ draft, bases }: Pick<Frame, "draft" | "bases">, path: Value): Source | undefined {
  return typeof path === "string" ? bases.map((base) => draft.open(resolve(base, path))).find(Boolean) : undefined;
}

/** Whether an expression reads something of one instance or element, as `each.value.replicas` does. */
export function isPerInstance({ iterators = [] }: Frame, expression: Expression | undefined): boolean {
  let found = false;
  if (expression) {
    walkExpression(expression, (node) => {
      found ||= node.kind === "variable" && iterators.includes(node.name);
    });
  }
  return found;
}

/**
 * A default that others may rely on too. Either it is edited, or `override` sets a value of the same type over it. The
 * first choice is to edit it, unless the override is one instance's own.
 */
export function overridable(
  { draft }: Pick<Frame, "draft">,
  preset: Origin,
  override: (value: Data) => void,
  isOwn = false,
): Origin {
  const overrides = isOwn !== draft.manner.takesSecondChoice;
  if (!overrides || preset.kind === "map" || preset.kind === "list") return preset;
  const value = valueIn(preset);
  return { kind: "scalar", at: preset.at, value, set: (live) => override(typedLike(value, live)) };
}
