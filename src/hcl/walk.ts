import type { Attribute, Block, Body, Expression, TemplatePart } from "./ast.ts";

export function attributeOf(body: Body, name: string): Attribute | undefined {
  return body.attributes.find((attribute) => attribute.name === name);
}

export function blocksOf(body: Body, type: string): Block[] {
  return body.blocks.filter((block) => block.type === type);
}

/** The value of a string that interpolates nothing. */
export function stringOf(expression: Expression | undefined): string | undefined {
  return expression?.kind === "literal" && typeof expression.value === "string" ? expression.value : undefined;
}

/** The fixed start of a reference: `["dependency", "db", "outputs"]` for `dependency.db["outputs"][var.x]`. */
export function referenceOf(expression: Expression): string[] | undefined {
  if (expression.kind === "variable") return [expression.name];
  if (expression.kind !== "traversal" || expression.source.kind !== "variable") return undefined;
  const names = [expression.source.name];
  for (const step of expression.steps) {
    const name = step.kind === "member" ? step.name : step.kind === "index" ? stringOf(step.key) : undefined;
    if (name === undefined) break;
    names.push(name);
  }
  return names;
}

type Visit = (expression: Expression) => unknown;

/** Visits every expression in a body and its nested blocks, as `walkExpression` does. */
export function walkBody(body: Body, visit: Visit): void {
  for (const attribute of body.attributes) walkExpression(attribute.value, visit);
  for (const block of body.blocks) walkBody(block.body, visit);
}

/** Visits an expression and then, unless `visit` returns `false`, all that it contains. */
export function walkExpression(node: Expression | undefined, visit: Visit): void {
  if (node === undefined || visit(node) === false) return;
  switch (node.kind) {
    case "literal":
    case "number":
    case "variable":
      break;
    case "template":
      walkParts(node.parts, visit);
      break;
    case "traversal":
      walkExpression(node.source, visit);
      for (const step of node.steps) if (step.kind === "index") walkExpression(step.key, visit);
      break;
    case "call":
      for (const argument of node.args) walkExpression(argument, visit);
      break;
    case "tuple":
      for (const item of node.items) walkExpression(item, visit);
      break;
    case "object":
      for (const item of node.items) {
        walkExpression(item.key, visit);
        walkExpression(item.value, visit);
      }
      break;
    case "for":
      for (const child of [node.collection, node.key, node.value, node.condition]) walkExpression(child, visit);
      break;
    case "conditional":
      for (const child of [node.condition, node.whenTrue, node.whenFalse]) walkExpression(child, visit);
      break;
    case "operation":
      walkExpression(node.first, visit);
      for (const { operand } of node.rest) walkExpression(operand, visit);
      break;
    case "unary":
      walkExpression(node.operand, visit);
      break;
    case "parentheses":
      walkExpression(node.inner, visit);
      break;
  }
}

function walkParts(parts: TemplatePart[], visit: Visit): void {
  for (const part of parts) {
    if (typeof part === "string") continue;
    if (part.kind === "if-directive") {
      walkExpression(part.condition, visit);
      walkParts(part.whenTrue, visit);
      walkParts(part.whenFalse, visit);
    } else if (part.kind === "for-directive") {
      walkExpression(part.collection, visit);
      walkParts(part.parts, visit);
    } else {
      walkExpression(part, visit);
    }
  }
}
