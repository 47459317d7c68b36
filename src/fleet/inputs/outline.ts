/** What is kept of an HCL file once it is parsed. Dropping the rest of the syntax tree lets a large fleet fit in memory. */
import { sha256 } from "../../base/digest.ts";
import type { Attribute, Block, Body, HclFile } from "../../hcl/ast.ts";
import { hashBlock, hashFile } from "../../hcl/hash.ts";
import { parse } from "../../hcl/parse.ts";
import { positionOf } from "../../hcl/position.ts";
import { attributeOf, stringOf, walkBody } from "../../hcl/walk.ts";
import { type ProviderMention, providersIn } from "./requirements.ts";
import { backendsIn, findSites, isLocalSource, type Site } from "./sites.ts";

export type Dialect = "module" | "whole";

/** What discovery needs of a file. It holds none of the file's values, so it can be cached. */
export interface Summary {
  hash: string;
  backend: boolean;
  /** Whether it does not parse, and so may hide a backend. */
  broken: boolean;
  /** The local modules that it calls. */
  sources: string[];
  /** Whether it has only blocks that an apply does nothing with, such as a backend, providers and variables. */
  inert: boolean;
}

export interface Outline extends Summary {
  /** `line:column: message`, if it does not parse. */
  error: string | undefined;
  /** For a module, only the blocks that expressions can refer to. For a var file or Terragrunt file, all of it. */
  body: Body;
  sites: Site[];
  backends: Block[];
  lineOf(offset: number): number;
  /** Facts that `init` depends on. */
  setup: string[];
  providers: ProviderMention[];
  /** Whether variables can change what `init` does, as they can in OpenTofu. */
  variableSetup: boolean;
  remoteState: boolean;
  /** Whether it declares a resource or calls a module. */
  resources: boolean;
  /** The memory that it takes, in characters of parsed text. */
  weight: number;
}

const KEPT_BLOCKS = new Set(["locals", "variable", "module", "output"]);
const INERT_BLOCKS = new Set(["terraform", "provider", "variable", "locals", "data"]);
const MEMO_CHARACTERS = 2 ** 20;

/** When `memo` is full it becomes `older`. What is used again moves back, so shared files stay. */
let memo = new Map<string, Outline>();
let older = new Map<string, Outline>();
let memoCharacters = 0;

export function outlineKey(id: string, name: string, dialect: Dialect): string {
  return `${id}${dialect === "module" ? "m" : "w"}${/\.(hcl\.|tfvars\.)?json$/.exec(name)?.[0] ?? ""}`;
}

export function knownOutline(key: string): Outline | undefined {
  const aged = memo.has(key) ? undefined : older.get(key);
  return aged ? remember(key, aged) : memo.get(key);
}

/** Parses a file and remembers it by `key`, which must stand for its content. */
export function outlineOf(key: string, text: string, name: string, dialect: Dialect): Outline {
  return knownOutline(key) ?? remember(key, extract(parse(text, name), dialect));
}

function remember(key: string, outline: Outline): Outline {
  memoCharacters += outline.weight;
  if (memoCharacters > MEMO_CHARACTERS) {
    [older, memo] = [memo, new Map()];
    memoCharacters = 0;
  }
  memo.set(key, outline);
  return outline;
}

/** For text that has no git id, such as the content of a Terragrunt `generate` block. */
export function outlineOfText(text: string, name: string, dialect: Dialect): Outline {
  return outlineOf(outlineKey(sha256(text), name, dialect), text, name, dialect);
}

function extract(file: HclFile, dialect: Dialect): Outline {
  const [diagnostic] = file.diagnostics;
  const outline: Outline = {
    hash: hashFile(file),
    backend: false,
    broken: diagnostic !== undefined,
    sources: [],
    inert: diagnostic === undefined && file.body.blocks.every(({ type }) => INERT_BLOCKS.has(type)),
    error: diagnostic && `${diagnostic.line}:${diagnostic.column}: ${diagnostic.message}`,
    body: dialect === "whole" ? file.body : { start: 0, end: 0, attributes: [], blocks: [] },
    sites: [],
    backends: [],
    lineOf: lineFinder({ filename: file.filename, text: file.text }),
    setup: [],
    providers: dialect === "module" ? file.body.blocks.flatMap(providersIn) : [],
    variableSetup: false,
    remoteState: false,
    resources: false,
    weight: 0,
  };
  if (dialect === "module") for (const block of file.body.blocks) addBlock(outline, block);
  outline.setup = [...new Set(outline.setup)];
  if (diagnostic) guessAround(outline, file.text);
  const kept = [...outline.body.attributes, ...outline.body.blocks, ...outline.sites.map((site) => site.expression)];
  // A syntax tree takes over ten times the room of its text, and the text is kept as well.
  outline.weight = kept.reduce((sum, { start, end }) => sum + end - start, file.text.length / 16 + 64);
  return outline;
}

/** A function of its own, so that the closure holds on to the text and not to the whole tree. */
function lineFinder(source: Pick<HclFile, "filename" | "text">): (offset: number) => number {
  return (offset) => positionOf(source, offset).line;
}

function addBlock(outline: Outline, block: Block): void {
  const [label = ""] = block.labels;
  findSites(block, (use, expression, within) => outline.sites.push({ use, expression, within }));
  if (KEPT_BLOCKS.has(block.type)) outline.body.blocks.push(block);
  outline.resources ||= block.type === "resource" || block.type === "module";
  if (block.type === "terraform") {
    outline.backends.push(...backendsIn(block));
    outline.backend = outline.backends.length > 0;
    outline.setup.push(hashBlock(block));
    walkBody(block.body, (node) => {
      outline.variableSetup ||= node.kind === "variable" && (node.name === "var" || node.name === "local");
    });
  } else if (block.type === "module") {
    const [source, version] = ["source", "version"].map((name) => attributeOf(block.body, name));
    const text = stringOf(source?.value);
    if (text !== undefined && isLocalSource(text)) outline.sources.push(text);
    outline.setup.push(`module ${label} ${text} ${stringOf(version?.value)}`);
    outline.variableSetup ||= [source, version].some(isComputed);
  } else if (block.type === "provider") {
    outline.setup.push(`provider ${label} ${stringOf(attributeOf(block.body, "version")?.value)}`);
  } else {
    addProviders(outline, block);
  }
}

/** A resource needs a provider even if none is declared: the one that its type or `provider` argument names. */
function addProviders(outline: Outline, block: Block): void {
  if (block.type === "check") for (const inner of block.body.blocks) addProviders(outline, inner);
  if (block.labels.length !== 2) return;
  const [type = ""] = block.labels;
  const provider = attributeOf(block.body, "provider");
  outline.setup.push(type.split("_", 1)[0] ?? "");
  if (provider)
    outline.setup.push(hashBlock({ ...block, body: { ...block.body, attributes: [provider], blocks: [] } }));
  outline.remoteState ||= type === "terraform_remote_state";
}

function isComputed(attribute: Attribute | undefined): boolean {
  return attribute !== undefined && attribute.value.kind !== "literal";
}

/** A syntax error must not make a stack vanish, nor turn its modules into stacks. */
function guessAround(outline: Outline, text: string): void {
  const plain = text.replaceAll("\0", "");
  outline.backend ||= /^[^#/\n]*\b(backend\s+"[\w-]+"?|(backend\s+\w+|cloud)\s*\{|(backend|cloud)"\s*:)/m.test(plain);
  for (const [, source = ""] of plain.matchAll(/\bsource"?\s*[=:]\s*"(\.\.?\/[^"\n]*)"/g)) outline.sources.push(source);
}
