/**
 * Hashes HCL by what it says. Comments, layout, separators, the spelling of a string and whatever else `fmt` rewrites
 * do not count. Each node is written as a tag and then its parts, with lengths or closers, so that two different trees
 * never have the same spelling. A carriage return in a heredoc counts, because the engine keeps it in the value.
 */
import { sha256 } from "../base/digest.ts";
import type { Block, Body, Expression, HclFile, Loop, Step, TemplatePart } from "./ast.ts";

/** A file that does not parse counts by its text. */
export function hashFile(file: HclFile): string {
  return sha256(file.diagnostics.length > 0 ? `!${file.text}` : spellBody(file.body));
}

export function hashBlock(block: Block): string {
  return sha256(spellBlock(block));
}

function spellBody(body: Body): string {
  let out = "";
  for (const { name, value } of body.attributes) out += `${name.length}=${name}${spell(unwrapped(value))}`;
  for (const block of body.blocks) out += spellBlock(block);
  return out;
}

function spellBlock(block: Block): string {
  let out = `B${block.type} `;
  for (const label of block.labels) out += spellText(label);
  return `${out}{${spellBody(block.body)}}`;
}

/** `fmt` rewrites `a = "${b}"` as `a = b`, or as `a = (b)` if `b` takes several lines. */
function unwrapped(node: Expression): Expression {
  if (node.kind === "parentheses") return unwrapped(node.inner);
  const only = node.kind === "template" && node.parts.length === 1 ? node.parts[0] : undefined;
  return typeof only === "object" && "start" in only ? unwrapped(only) : node;
}

function spellText(text: string): string {
  return `"${text.length}:${text}`;
}

function spell(node: Expression | undefined): string {
  if (node === undefined) return "_";
  let out = "";
  switch (node.kind) {
    case "literal":
      return typeof node.value === "string" ? spellText(node.value) : `K${node.value} `;
    case "number":
      return `N${node.digits} `;
    case "variable":
      return `V${node.name} `;
    case "template":
      return spellParts(node.parts);
    case "traversal":
      for (const step of node.steps) out += spellStep(step);
      return `.${spell(node.source)}${out};`;
    case "call":
      for (const argument of node.args) out += spell(argument);
      return `C${node.name} ${out}${node.expands ? "*" : ";"}`;
    case "tuple":
      for (const item of node.items) out += spell(item);
      return `[${out};`;
    case "object":
      for (const item of node.items) out += `${item.bare ? "b" : "q"}${spell(item.key)}${spell(item.value)}`;
      return `{${out};`;
    case "for":
      out = `${spellLoop(node)}${spell(node.key)}${spell(node.value)}${spell(node.condition)}`;
      return `${node.grouped ? "G" : "F"}${out}`;
    case "conditional":
      return `?${spell(node.condition)}${spell(node.whenTrue)}${spell(node.whenFalse)}`;
    case "operation":
      for (const { operator, operand } of node.rest) out += `${operator} ${spell(operand)}`;
      return `O${spell(node.first)}${out};`;
    case "unary":
      return `U${node.operator}${spell(node.operand)}`;
    case "parentheses":
      return `(${spell(node.inner)}`;
  }
}

function spellStep(step: Step): string {
  if (step.kind === "member") return `m${step.name} `;
  if (step.kind === "splat") return step.legacy ? "s" : "S";
  return `${step.legacy ? "i" : "I"}${spell(step.key)}`;
}

function spellLoop(loop: Loop): string {
  return `${loop.keyName ?? ""} ${loop.valueName} ${spell(loop.collection)}`;
}

function spellParts(parts: TemplatePart[]): string {
  let out = "T";
  for (const part of parts) {
    if (typeof part === "string") out += spellText(part);
    else if (part.kind === "for-directive") out += `f${spellLoop(part)}${spellParts(part.parts)}`;
    else if (part.kind !== "if-directive") out += `$${spell(part)}`;
    else out += `c${spell(part.condition)}${spellParts(part.whenTrue)}${spellParts(part.whenFalse)}`;
  }
  return `${out};`;
}
