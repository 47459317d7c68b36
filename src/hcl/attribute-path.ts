import type { Expression } from "./ast.ts";
import { parseExpression } from "./parse.ts";
import { isName, printString } from "./print.ts";
import { stringOf } from "./walk.ts";

/** A way into a resource, as `ignore_changes` spells it: `metadata[0].labels["tier"]`. */
export type AttributePath = readonly PathStep[];

export type PathStep =
  /** `quoted` is the spelling `["name"]`, which marks a map's key. */
  | { kind: "name"; name: string; quoted: boolean }
  | { kind: "index"; index: number }
  /** `[*]` */
  | { kind: "each" };

export function parsePath(text: string): AttributePath | undefined {
  const expression = parseExpression(text);
  return expression?.kind === "literal" ? undefined : expression && pathOf(expression);
}

/** Also reads a path inside a string, as the JSON syntax and old configurations have it. */
export function pathOf(expression: Expression): AttributePath | undefined {
  const quoted = stringOf(expression);
  if (quoted !== undefined) return parsePath(quoted);
  const root = expression.kind === "traversal" ? expression.source : expression;
  if (root.kind !== "variable") return undefined;
  const path: PathStep[] = [{ kind: "name", name: root.name, quoted: false }];
  for (const step of expression.kind === "traversal" ? expression.steps : []) {
    if (step.kind === "member") path.push({ kind: "name", name: step.name, quoted: false });
    else if (step.kind === "splat") path.push({ kind: "each" });
    else if (step.key.kind === "number" && /^\d{1,9}$/.test(step.key.digits)) {
      path.push({ kind: "index", index: Number(step.key.digits) });
    } else {
      const name = stringOf(step.key);
      if (name === undefined) return undefined;
      path.push({ kind: "name", name, quoted: true });
    }
  }
  return path;
}

export function printPath(path: AttributePath): string {
  return path
    .map((step, position) => {
      if (step.kind !== "name") return `[${step.kind === "index" ? step.index : "*"}]`;
      if (position === 0) return step.name;
      return step.quoted || !isName(step.name) ? `[${printString(step.name)}]` : `.${step.name}`;
    })
    .join("");
}

/** Whether `path` is `parent` or lies inside it, however either is spelled. */
export function isUnder(parent: AttributePath, path: AttributePath): boolean {
  return parent.length <= path.length && parent.every((step, position) => keyOf(step) === keyOf(path[position]));
}

function keyOf(step: PathStep | undefined): string | undefined {
  if (step?.kind === "name") return step.name;
  return step?.kind === "index" ? String(step.index) : undefined;
}
