import type { Expression } from "../hcl/ast.ts";
import { type AttributePath, isUnder, printPath } from "../hcl/attribute-path.ts";
import { ignoredPaths } from "../hcl/ignore-changes.ts";
import { appendToBlock, appendToList, listAttribute, pageOf } from "../hcl/insert.ts";
import { enclose } from "../hcl/print.ts";
import { attributeOf, blocksOf, referenceOf, stringOf, walkExpression } from "../hcl/walk.ts";
import { fullPath, type Location, locate } from "./locate.ts";
import type { Resource } from "./resource.ts";
import type { Rule } from "./rule.ts";
import type { Module } from "./sources.ts";
import { editInside, markerFor, type Verdict } from "./verdict.ts";
import { expandPath } from "./workloads.ts";

export function checkIgnoreChanges(rule: Rule, resource: Resource): Verdict[] {
  const verdicts: Verdict[] = [];
  const missing: AttributePath[] = [];
  for (const text of rule.ignoreChanges) {
    const wanted = expandPath(text, resource.type);
    if (!wanted) {
      verdicts.push({ kind: "unfixable", subject: lacks([text]), reason: `${resource.type} has no pod template` });
    }
    for (const location of wanted ? locate(resource, wanted) : []) {
      const path = fullPath(location);
      if (isIgnored(resource, path) || missing.some((other) => isUnder(other, path))) continue;
      const objection = objectionTo(rule, resource, location);
      if (objection) verdicts.push(objection);
      else missing.push(path);
    }
  }
  return missing.length === 0 ? verdicts : [addEntries(rule, resource, missing.map(printPath)), ...verdicts];
}

/** Finds those of `paths` that were ignored while the resource left them out, and that it has declared since. */
export function checkUndeclared(paths: readonly string[], resource: Resource): Verdict[] {
  return paths
    .flatMap((text) => {
      const path = expandPath(text, resource.type);
      return path ? locate(resource, path) : [];
    })
    .filter((location) => declares(resource, location) && isIgnored(resource, fullPath(location)))
    .map((location) => ({
      kind: "unfixable",
      subject: `ignore_changes hides ${printPath(fullPath(location))}`,
      reason: "the resource declares it, so edits to it are never applied; take it out of ignore_changes",
    }));
}

/** Whether `ignore_changes` covers a path: by `all`, by a parent, or by any spelling of it. */
function isIgnored({ block }: Resource, path: AttributePath): boolean {
  return ignoredPaths(block).some((entry) => isUnder(entry, path));
}

/** Whether the source sets what a location leads to; `undefined` if that cannot be told. */
export function declares({ source }: Resource, location: Location): boolean | undefined {
  if (location.kind === "absent") return false;
  if (location.kind === "value") return !(location.value.kind === "literal" && location.value.value === null);
  if (location.kind === "block") return true;
  const [key, ...deeper] = location.rest;
  if (location.value === undefined || key?.kind !== "name" || deeper.length > 0) return undefined;
  return namesKey(source.module, location.value, key.name);
}

function objectionTo(rule: Rule, resource: Resource, location: Location): Verdict | undefined {
  const path = fullPath(location);
  const subject = lacks([printPath(path)]);
  const hidden = location.kind === "opaque" ? location.reason : "the resource does not have that list";
  // An entry names one block, and the path does not say which of several.
  const isAmbiguous = location.kind === "opaque" && !location.value && location.rest[0]?.kind === "name";
  if (isAmbiguous || path.some((step) => step.kind === "each")) {
    return location.kind === "absent"
      ? { kind: "skipped", subject, reason: hidden }
      : { kind: "unfixable", subject, reason: hidden };
  }
  const declared = !rule.declared && declares(resource, location);
  if (declared === undefined) {
    return {
      kind: "unfixable",
      subject,
      reason: `${hidden}, so it may be declared (declared: true ignores it anyway)`,
    };
  }
  return declared ? { kind: "skipped", subject, reason: `it declares ${printPath(path)} itself` } : undefined;
}

/**
 * Whether a computed map has the key in its own text, its locals, its variables' defaults or what the repository passes
 * for those variables. What it decodes from a file may have it.
 */
function namesKey(own: Module, map: Expression, key: string): boolean | undefined {
  const pending = new Map<Expression, Module | undefined>([[map, own]]);
  let named = false;
  let decodes = false;
  for (const [expression, module] of pending) {
    walkExpression(expression, (node) => {
      named ||= stringOf(node) === key;
      decodes ||= node.kind === "call" && node.name.endsWith("decode");
      const [root, name = ""] = referenceOf(node) ?? [];
      const definition = root === "local" || root === "var" ? module?.definition(root, name) : undefined;
      if (definition) pending.set(definition, module);
      for (const { value, from } of (root === "var" && module?.passed(name)) || []) pending.set(value, from);
    });
    if (named) return true;
  }
  return decodes ? undefined : false;
}

function addEntries(rule: Rule, resource: Resource, entries: string[]): Verdict {
  const subject = lacks(entries);
  if (resource.readOnlyReason) return { kind: "unfixable", subject, reason: resource.readOnlyReason };
  const page = pageOf(resource.source.file.text, resource.block);
  const marker = markerFor(rule, resource);
  const lines = listAttribute(page, "ignore_changes", entries);
  const [lifecycle] = blocksOf(resource.block.body, "lifecycle");
  if (!lifecycle) {
    const block = enclose("lifecycle {", [...marker, ...lines], "}", page.unit);
    return editInside(page, resource.block, subject, () => appendToBlock(page, resource.block, block, []));
  }
  const attribute = attributeOf(lifecycle.body, "ignore_changes");
  if (!attribute) return editInside(page, lifecycle, subject, () => appendToBlock(page, lifecycle, lines, marker));
  const list = attribute.value;
  if (list.kind !== "tuple") return { kind: "unfixable", subject, reason: "ignore_changes is not a plain list" };
  const splices = appendToList(page, list, entries, { lines: marker, anchor: attribute.start });
  const staysInList = splices.every(({ start }) => start > list.start);
  const gainsLines = splices.some(({ text }) => text.includes("\n"));
  const hasLines = page.text.slice(list.start, list.end).includes("\n");
  if (!gainsLines || (staysInList && hasLines)) return { kind: "fixable", subject, splices };
  return editInside(page, lifecycle, subject, () => splices);
}

function lacks(paths: string[]): string {
  return `ignore_changes lacks ${paths.join(", ")}`;
}
