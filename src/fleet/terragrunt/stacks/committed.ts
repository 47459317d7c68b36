/**
 * A fleet may commit the copies that `terragrunt stack generate` makes. Those are then its stacks, so this looks for signs
 * that they are missing or out of date.
 */

import { dirname, join, resolve } from "node:path";
import { digest } from "../../../base/digest.ts";
import { some } from "../../../base/words.ts";
import {
  AUTOINCLUDE_FILE,
  STACK_AUTOINCLUDE_FILE,
  STACK_DIRECTORY,
  STACK_FILE,
  VALUES_FILE,
} from "../../../engine/terragrunt/copies.ts";
import { childOf, follow, nameIn, readText, type Tree } from "../../../git/tree.ts";
import type { Block, Body } from "../../../hcl/ast.ts";
import { evaluate, type Scope } from "../../../hcl/evaluate.ts";
import { elementsOf, equal, is, object, type Value } from "../../../hcl/value.ts";
import { blocksOf } from "../../../hcl/walk.ts";
import type { RemoteCopies } from "../../../ledger/records.ts";
import { UNIT_FILES } from "../../inputs/file-names.ts";
import { type Requirement, remoteModule } from "../../inputs/requirements.ts";
import type { InputSource } from "../../inputs/source.ts";
import { unlessUnreadable } from "../../inputs/unreadable.ts";
import { NO_SCOPE } from "../../inputs/variables.ts";
import { defaultStackSettings } from "../../settings/for-stack.ts";
import { bodyValue, valueIn } from "../config.ts";
import { openStackFile, type StackFile } from "./blocks.ts";

const REGENERATE = `Delete ${STACK_DIRECTORY} if it holds no state, run \`terragrunt stack generate\`, and commit the result`;

/** A `unit` or `stack` block. Directories are absolute. */
interface Component {
  /** Where its copy belongs, if that can be worked out. */
  copy: string | undefined;
  /** What it is copied from, if that is in this repository. */
  original: string | undefined;
  /** Or else its address, with the version and without credentials. */
  remote: Requirement | undefined;
  /** Whether the copy was made with other values, or another `autoinclude`, than the block has now. */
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
export function checkCommittedCopies(
  source: InputSource,
  files: string[],
  isExpanded: (copy: string) => boolean,
): { warnings: string[]; remoteCopies: RemoteCopies } {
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
  const live = described.filter(({ directory }) => !originals.has(directory));
  const outdated = live
    .flatMap(({ directory, components }) => staleCopies(tree, directory, components))
    .flatMap((copy) => (isExpanded(copy) ? [] : nameIn(tree, copy)));
  const remoteCopies: RemoteCopies = {};
  for (const { copy, remote } of live.flatMap(({ components }) => components))
    if (copy !== undefined && remote && isCommitted(tree, copy))
      remoteCopies[nameIn(tree, copy)] = { source: shortHash(remote), files: shortHash(trackedIn(tree, copy)) };
  const warning = `${STACK_FILE} or its sources have changed since these were generated: ${some(outdated)}. ${REGENERATE}`;
  return { warnings: outdated.length > 0 ? [warning] : [], remoteCopies };
}

/**
 * A copy does not record its `ref`, so only two revisions show that it has been left behind. The new source may have the
 * same files, and then nothing could end a lasting warning: this one is for the revision that makes the change.
 */
export function leftBehindWarnings(before: RemoteCopies = {}, after: RemoteCopies = {}): string[] {
  const left = Object.entries(after).flatMap(([copy, { source, files }]) =>
    before[copy]?.files === files && before[copy].source !== source ? copy : [],
  );
  return left.length > 0
    ? [`these have a new source in ${STACK_FILE}, and the same files: ${some(left)}. ${REGENERATE}`]
    : [];
}

function shortHash(value: unknown): string {
  return digest(value).slice(0, 8);
}

function trackedIn(tree: Tree, path: string): string[] {
  const entry = tree.entry(path);
  if (entry?.type !== "directory") return entry?.status === "tracked" ? [nameIn(tree, path), tree.id(path)] : [];
  if (entry.status === "ignored") return [];
  return tree
    .children(path)
    .toSorted()
    .flatMap((name) => (name.startsWith(".") ? [] : trackedIn(tree, childOf(path, name))));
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
    const otherValues = typeof written !== "string" && differ(get("values"), bodyValue(NO_SCOPE, written.body));
    return {
      copy,
      original: found?.entry?.type === "directory" ? found.path : undefined,
      remote: typeof from === "string" && !found?.entry ? remoteModule(from) : undefined,
      otherValues: otherValues || (copy !== undefined && autoincludeDiffers(file, block, copy)),
    };
  });
}

/** Whether a copy has another autoinclude file than Terragrunt would write for its block. */
function autoincludeDiffers({ collector, scope, files }: StackFile, { type, body }: Block, copy: string): boolean {
  const file = join(copy, type === "unit" ? AUTOINCLUDE_FILE : STACK_AUTOINCLUDE_FILE);
  const [wanted] = blocksOf(body, "autoinclude");
  const written = collector.hcl(file, "whole", STACK_FILE);
  if (typeof written === "string") return written === "absent" && wanted !== undefined;
  const text = readText(collector.tree, file) ?? "";
  // Without the block, the file may be the source's own.
  if (!wanted) return text.startsWith("# Generated by Terragrunt");
  const declared = files.map((path) => readText(collector.tree, path)).join();
  const outputs = text.match(/\bdependency\.[\w.-]+/g) ?? [];
  return (
    outputs.some((output) => !declared.includes(output)) ||
    differ(contentOf(scope, wanted.body), contentOf(NO_SCOPE, written.body))
  );
}

/** A body's attributes and blocks as one value. Terragrunt rewrites the paths of dependencies, so those are left out. */
function contentOf(scope: Scope, { attributes, blocks }: Body): Value {
  return object([
    ...attributes.flatMap(({ name, value }): [string, Value][] =>
      ["config_path", "paths"].includes(name) ? [] : [[name, evaluate(value, scope)]],
    ),
    ...blocks.map(({ type, labels, body }): [string, Value] => [[type, ...labels].join(" "), contentOf(scope, body)]),
  ]);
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
