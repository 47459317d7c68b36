/** What a unit's `extra_arguments` and hooks add to the engine, as far as their text shows. `files` are all of its Terragrunt files. */
import type { Block, Body, TemplatePart } from "../../hcl/ast.ts";
import { readFiles } from "../../hcl/module-files.ts";
import { attributeOf, blocksOf, stringOf, walkBody } from "../../hcl/walk.ts";
import { planningOptions } from "../planning-options.ts";

/** Whether `"-var"` or `"-var-file"` is an item of its own, apart from its value. */
export function splitsVariables(files: string[]): boolean {
  return readFiles(files).some(({ body }) => hasString(body, /^-var(-file)?$/));
}

export function hasHooks(files: string[]): boolean {
  return hooksIn(files).length > 0;
}

export function hooksIntoApply(files: string[]): boolean {
  return hooksIn(files).some((hook) => listIn(hook, "commands")?.includes("apply") ?? true);
}

function hooksIn(files: string[]): Block[] {
  return [...innerBlocks(files, "before_hook"), ...innerBlocks(files, "after_hook")];
}

export interface ExtraArguments {
  name: string;
  /** `undefined` where they are computed. */
  commands: string[] | undefined;
  /** Those that shape a plan. */
  options: string[];
  /** The names in its `env_vars`. `undefined` where they are computed. */
  variables: string[] | undefined;
  /** Whether it may have more options than its text shows. */
  computed: boolean;
}

export function extraArgumentsIn(files: string[]): ExtraArguments[] {
  return innerBlocks(files, "extra_arguments").map((block) => {
    const lists = ["arguments", "required_var_files", "optional_var_files"].map((name) => wordsIn(block, name));
    const [given = [], ...varFiles] = lists;
    const variables = attributeOf(block.body, "env_vars")?.value;
    const names = variables?.kind === "object" ? variables.items.map(({ key }) => stringOf(key)) : [];
    const keys = names.filter((name) => name !== undefined);
    const isComputed = (variables !== undefined && variables.kind !== "object") || keys.length < names.length;
    return {
      name: block.labels[0] ?? "",
      commands: listIn(block, "commands"),
      options: planningOptions([
        ...given,
        ...varFiles.flatMap((list = []) => list.map((file) => `-var-file=${file}`)),
        ...keys,
      ]),
      variables: isComputed ? undefined : keys,
      computed: lists.includes(undefined) || isComputed,
    };
  });
}

function innerBlocks(files: string[], type: string): Block[] {
  return readFiles(files)
    .flatMap(({ body }) => blocksOf(body, "terraform"))
    .flatMap(({ body }) => blocksOf(body, type));
}

/** The items of a list, with `?` for what is computed. `undefined` if the whole list is. */
function wordsIn({ body }: Block, name: string): string[] | undefined {
  const value = attributeOf(body, name)?.value;
  if (value === undefined) return [];
  if (value.kind !== "tuple") return undefined;
  return value.items.map((item) => (item.kind === "template" ? textOf(item.parts) : (stringOf(item) ?? "?")));
}

/** `undefined` unless it is a list of plain strings. */
export function listIn({ body }: Block, name: string): string[] | undefined {
  const value = attributeOf(body, name)?.value;
  if (value === undefined) return [];
  const items = value.kind === "tuple" ? value.items.map(stringOf) : [undefined];
  return items.every((item) => item !== undefined) ? items : undefined;
}

/** With `?` for each interpolation. */
function textOf(parts: TemplatePart[]): string {
  return parts.map((part) => (typeof part === "string" ? part : "?")).join("");
}

function hasString(body: Body, pattern: RegExp): boolean {
  let found = false;
  walkBody(body, (node) => {
    const text = node.kind === "template" ? textOf(node.parts) : stringOf(node);
    found ||= pattern.test(text ?? "");
  });
  return found;
}
