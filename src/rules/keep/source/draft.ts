import { follow, nameIn, type Tree } from "../../../git/tree.ts";
import type { HclFile } from "../../../hcl/ast.ts";
import { type Page, pageAt } from "../../../hcl/insert.ts";
import { parse } from "../../../hcl/parse.ts";
import { positionOf } from "../../../hcl/position.ts";
import { applySplices, type Splice, spliced } from "../../../hcl/splice.ts";
import type { FileChange } from "../../patch.ts";
import { submoduleOf, whyReadOnly } from "../../read-only.ts";
import { type Place, refuse } from "./origin.ts";

/** One version of a file's text. */
export interface Source {
  /** Relative to the fleet's root, with no symlink in it. */
  filename: string;
  text: string;
  readOnlyReason: string | undefined;
}

/** Whether an attribute of a new block is written although it has a zero value. */
export type WritesZero = (block: string, attribute: string, value: unknown) => boolean;

/** How the next edit is written, where there is more than one way. */
interface Manner {
  /** A value that falls back on a default can be set in the default or over it. This takes the less likely of the two. */
  takesSecondChoice: boolean;
  writesZero: WritesZero;
}

const originals = new WeakMap<Tree, Map<string, Source>>();
const parsed = new WeakMap<Source, HclFile>();

export function placeIn(source: Source, offset: number): Place {
  return { file: source.filename, line: positionOf(source, offset).line };
}

export function hclOf(source: Source): HclFile {
  const file = parsed.get(source) ?? parse(source.text, source.filename);
  parsed.set(source, file);
  return file;
}

/** The habits of the text around an offset. What is added there joins the lines above it, with no blank line. */
export function pageIn(source: Source, offset: number): Page {
  return { ...pageAt(hclOf(source), offset), widensColumns: true };
}

/** A tree's files with edits that are in memory only. */
export class Draft {
  readonly tree: Tree;
  /** Where each edit was made, in order. */
  readonly places: Place[] = [];
  manner: Manner = { takesSecondChoice: false, writesZero: () => false };
  readonly #originals: Map<string, Source>;
  readonly #edited = new Map<string, Source>();

  constructor(tree: Tree) {
    this.tree = tree;
    this.#originals = originals.get(tree) ?? new Map();
    originals.set(tree, this.#originals);
  }

  /** The file as the edits so far have left it. */
  open(path: string): Source | undefined {
    const { path: real, entry } = follow(this.tree, path);
    if (entry?.type !== "file") return undefined;
    const filename = nameIn(this.tree, real);
    const source = this.#edited.get(filename) ?? this.#originals.get(filename);
    if (source) return source;
    const bytes = this.tree.read(real);
    const submodule = submoduleOf(this.tree, real);
    const readOnlyReason = submodule
      ? `the file is in the submodule ${submodule}`
      : whyReadOnly(this.tree, real, bytes);
    const original = { filename, text: bytes.toString("utf8"), readOnlyReason };
    this.#originals.set(filename, original);
    return original;
  }

  /** The names in a directory. */
  list(directory: string): string[] {
    const { path, entry } = follow(this.tree, directory);
    return entry?.type === "directory" ? this.tree.children(path) : [];
  }

  /** Keeps columns lined up, and refuses a result that does not parse. */
  editHcl(source: Source, splices: Splice[]): void {
    this.#replace(source, splices, () => applySplices(source.text, splices));
  }

  editText(source: Source, splices: Splice[]): void {
    const ordered = splices.toSorted((a, b) => a.start - b.start);
    this.#replace(source, splices, () => spliced(source.text, ordered));
  }

  changes(): FileChange[] {
    return [...this.#edited.values()]
      .map(({ filename, text }) => ({ path: filename, before: this.#originals.get(filename)?.text, after: text }))
      .filter(({ before, after }) => before !== after)
      .sort((a, b) => (a.path < b.path ? -1 : 1));
  }

  #replace(source: Source, splices: Splice[], result: () => string | undefined): void {
    const at = placeIn(source, splices.at(-1)?.start ?? 0);
    if (source.readOnlyReason) refuse(at, source.readOnlyReason);
    const text = result() ?? refuse(at, "the edited file would not parse");
    this.#edited.set(source.filename, { ...source, text });
    this.places.push(at);
  }
}
