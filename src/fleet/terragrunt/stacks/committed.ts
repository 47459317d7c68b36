/**
 * A fleet may commit the copies that `terragrunt stack generate` makes. Those are then its stacks, so this looks for signs
 * that they are missing or out of date.
 */

import { dirname, join, resolve } from "node:path";
import { some } from "../../../base/words.ts";
import { STACK_DIRECTORY, STACK_FILE, VALUES_FILE } from "../../../engine/terragrunt/copies.ts";
import { childOf, follow, nameIn, type Tree } from "../../../git/tree.ts";
import { elementsOf, equal, is, type Value } from "../../../hcl/value.ts";
import { UNIT_FILES } from "../../inputs/file-names.ts";
import type { InputSource } from "../../inputs/source.ts";
import { unlessUnreadable } from "../../inputs/unreadable.ts";
import { NO_SCOPE } from "../../inputs/variables.ts";
import { defaultStackSettings } from "../../settings/for-stack.ts";
import { bodyValue, valueIn } from "../config.ts";
import { openStackFile } from "./blocks.ts";

/** A `unit` or `stack` block. Directories are absolute. */
interface Component {
  /** Where its copy belongs, if that can be worked out. */
  copy: string | undefined;
  /** What it is copied from, if that is in this repository. */
  original: string | undefined;
  /** Whether the copy was made with other values than the block has now. */
  otherValues: boolean;
}

/** Whether git tracks a copy in the generated directory beside a stack file. */
export function commitsCopies(tree: Tree, directory: string): boolean {
  return generatedIn(tree, directory).some((copy) => isCommitted(tree, copy));
}

export function isCommitted(tree: Tree, copy: string): boolean {
  return [...UNIT_FILES, STACK_FILE].some((name) => tree.entry(join(copy, name))?.status === "tracked");
}

/** `files` are stack files. One that is only there to be copied by another needs nothing generated. */
export function stackFileWarnings(
  source: InputSource,
  files: string[],
  isExpanded: (copy: string) => boolean,
): string[] {
  const { tree } = source;
  const described = files.flatMap((file) => {
    const path = resolve(tree.root, file);
    const components = unlessUnreadable<Component[] | "template">(
      () => componentsOf(source, path),
      () => [],
    );
    return components === "template" ? [] : [{ directory: dirname(path), components }];
  });
  const originals = new Set(described.flatMap(({ components }) => components.map(({ original }) => original)));
  const outdated = described
    .filter(({ directory }) => !originals.has(directory))
    .flatMap(({ directory, components }) => staleCopies(tree, directory, components))
    .flatMap((copy) => (isExpanded(copy) ? [] : nameIn(tree, copy)));
  if (outdated.length === 0) return [];
  return [
    `${STACK_FILE} or its sources have changed since these were generated: ${some(outdated)}. ` +
      `Delete ${STACK_DIRECTORY} if it holds no state, run \`terragrunt stack generate\`, and commit the result`,
  ];
}

function componentsOf(source: InputSource, path: string): Component[] | "template" {
  const directory = dirname(path);
  const file = openStackFile(source, path, defaultStackSettings());
  if (file === undefined) return [];
  if (file.isTemplate()) return "template";
  return [...file.blocks.values()].map(({ block }): Component => {
    const get = (name: string): Value => valueIn(file.scope, block.body, name) ?? null;
    const [place, from] = [file.placeOf(block), get("source")];
    const copy = typeof place === "string" ? place : undefined;
    const found = typeof from === "string" ? follow(source.tree, resolve(directory, from)) : undefined;
    const written = copy === undefined ? "absent" : file.collector.hcl(join(copy, VALUES_FILE), "whole", STACK_FILE);
    return {
      copy,
      original: found?.entry?.type === "directory" ? found.path : undefined,
      otherValues: typeof written !== "string" && differ(get("values"), bodyValue(NO_SCOPE, written.body)),
    };
  });
}

/** Only where it is certain: what is not known counts as equal. */
function differ(wanted: Value, written: Value): boolean {
  const alike = (["object", "list"] as const).some((kind) => is(wanted, kind) && is(written, kind));
  if (!alike) return equal(wanted, written) === false;
  const [ours, theirs] = [new Map(elementsOf(wanted)), new Map(elementsOf(written))];
  if (ours.size !== theirs.size) return true;
  return [...ours].some(([key, value]) => !theirs.has(key) || differ(value, theirs.get(key) ?? null));
}

/** The copies that are missing, that differ from what would be generated now, or that no block describes any more. */
function staleCopies(tree: Tree, directory: string, components: Component[]): string[] {
  const changed = components.flatMap(({ copy, original, otherValues }) => {
    if (copy === undefined) return [];
    const current = isGenerated(tree, copy) && !otherValues && (!original || hasFilesOf(tree, copy, original));
    return current ? [] : [copy];
  });
  const copies = new Set(components.map(({ copy }) => copy));
  const leftOver = copies.has(undefined) ? [] : generatedIn(tree, directory).filter((copy) => !copies.has(copy));
  return [...changed, ...leftOver];
}

/** Hidden files are left out, since an engine rewrites the copy's lock file. */
function hasFilesOf(tree: Tree, copy: string, original: string): boolean {
  const isFile = (path: string): boolean => tree.entry(path)?.type === "file" && tree.entry(path)?.status !== "ignored";
  return tree
    .children(original)
    .filter((name) => !name.startsWith(".") && name !== VALUES_FILE && isFile(join(original, name)))
    .every((name) => isFile(join(copy, name)) && tree.id(join(copy, name)) === tree.id(join(original, name)));
}

/** The units and stacks that lie in the generated directory beside a stack file. */
function generatedIn(tree: Tree, directory: string): string[] {
  const search = (path: string): string[] => {
    const entry = tree.entry(path);
    if (entry?.type !== "directory" || entry.status === "ignored") return [];
    return isGenerated(tree, path) ? [path] : tree.children(path).flatMap((name) => search(childOf(path, name)));
  };
  return search(childOf(directory, STACK_DIRECTORY));
}

function isGenerated(tree: Tree, copy: string): boolean {
  return [...UNIT_FILES, STACK_FILE].some((name) => (tree.entry(join(copy, name))?.status ?? "ignored") !== "ignored");
}
