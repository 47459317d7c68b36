/** Finds the expressions of a module that can reach a file or a state. Nothing else needs evaluating. */
import type { Attribute, Block, Body, Expression } from "../../hcl/ast.ts";
import { attributeOf, blocksOf, referenceOf, stringOf, walkExpression } from "../../hcl/walk.ts";

/** A `for_each`, a `count` or a `dynamic` block, which repeats what is in it with `name` bound. */
export interface Repetition {
  name: string;
  over: Expression;
}

export type Use =
  /** A call of `file` or its kin, or a loop around one. With `nested` calls, one's content may steer another. */
  | { kind: "read"; nested: boolean }
  /** An argument that a provider opens as a file or directory. */
  | { kind: "path" }
  /** A string that looks like a path, in an argument whose meaning is not known. */
  | { kind: "mention" }
  | { kind: "chart"; repository: Expression | undefined }
  | { kind: "command"; directory: Expression | undefined; interpreter: Expression | undefined }
  /** A file that the resource at `address` writes. */
  | { kind: "product"; address: string; attribute: string }
  /** The `backend` of a `terraform_remote_state`, with its other arguments. */
  | { kind: "state"; config: Expression | undefined; workspace: Expression | undefined };

export interface Site {
  use: Use;
  expression: Expression;
  within: Repetition[];
}

const READERS = /^(core::)?(file(exists|set|md5|sha1|sha256|sha512|base64(sha256|sha512)?)?|template(file|string))$/;
const PATH_NAME = /^(source|filename|path|context|dockerfile|scripts?|files|playbook)$|_(dir|directory|path|file)s?$/;
/** Their `path` arguments lie in a pod or a secrets engine, not on this disk. */
const NO_LOCAL_PATHS = /^(kubernetes|vault)_/;
const META_ARGUMENTS = new Set(["for_each", "count", "depends_on", "provider", "providers"]);

const PATH = { kind: "path" } as const;
const PATHS = new Set([
  "data.local_file.filename",
  "data.local_sensitive_file.filename",
  "data.sops_file.source_file",
  "data.kubectl_path_documents.pattern",
  "data.kubectl_filename_list.pattern",
  "data.kustomization_build.path",
  "data.kustomization_overlay.resources",
  "data.kustomization_overlay.components",
  "data.archive_file.source_dir",
  "data.archive_file.source_file",
  "archive_file.source_dir",
  "archive_file.source_file",
  "template_dir.source_dir",
  "local_file.source",
  "local_sensitive_file.source",
  "docker_image.context",
  "aws_s3_object.source",
  "google_storage_bucket_object.source",
  "provisioner.file.source",
  "provisioner.remote-exec.script",
  "provisioner.remote-exec.scripts",
]);
const PRODUCTS = new Set([
  "local_file.filename",
  "local_sensitive_file.filename",
  "archive_file.output_path",
  "data.archive_file.output_path",
  "template_dir.destination_dir",
  "backend.local.path",
  "backend.local.workspace_dir",
]);
const CHARTS = new Set(["helm_release.chart", "data.helm_template.chart"]);
const COMMANDS = new Set(["provisioner.local-exec.command", "data.external.program", "postrender.binary_path"]);

const KNOWN_NAMES = new Set(
  [...PATHS, ...PRODUCTS, ...CHARTS, ...COMMANDS, "postrender"].map((key) => key.slice(key.lastIndexOf(".") + 1)),
);

/** The block that an attribute belongs to. `type` is how the tables above name it. */
interface Owner {
  type: string;
  address: string;
  /** Whether a provider or unseen module gets its arguments, and so might open one as a path. */
  foreign: boolean;
  within: Repetition[];
}

type Found = (use: Use, expression: Expression, within: Repetition[]) => void;

export function findSites(block: Block, found: Found): void {
  const [type = "", name = ""] = block.labels;
  const owner: Owner = { type: block.type, address: "", foreign: false, within: repetitionsOf(block) };
  if (block.type === "resource" || block.type === "data" || block.type === "ephemeral") {
    const full = block.type === "resource" ? type : `${block.type}.${type}`;
    Object.assign(owner, { type: full, address: `${full}.${name}`, foreign: true });
  } else if (block.type === "module") {
    owner.foreign = !isLocalSource(stringOf(attributeOf(block.body, "source")?.value) ?? "./");
  }
  const argument = (key: string): Expression | undefined => attributeOf(block.body, key)?.value;
  const backend = owner.type === "data.terraform_remote_state" ? argument("backend") : undefined;
  if (backend)
    found({ kind: "state", config: argument("config"), workspace: argument("workspace") }, backend, owner.within);
  searchBody(block.body, owner, found);
}

/** The name, for a mention that is just `var.NAME`, in a block that is not repeated. */
export function mentionedVariable({ use, expression, within }: Site): string | undefined {
  if (use.kind !== "mention" || within.length > 0 || expression.kind !== "traversal") return undefined;
  const [root, name] = referenceOf(expression) ?? [];
  return root === "var" && expression.steps.length === 1 ? name : undefined;
}

export function isLocalSource(source: string): boolean {
  return /^(\.\.?([/\\]|$)|\/)/.test(source);
}

export function repetitionsOf(block: Block): Repetition[] {
  if (block.type === "locals") return [];
  const each = attributeOf(block.body, "for_each");
  const count = attributeOf(block.body, "count");
  if (each) return [{ name: "each", over: each.value }];
  return count ? [{ name: "count", over: count.value }] : [];
}

function searchBody(body: Body, owner: Owner, found: Found): void {
  for (const attribute of body.attributes) {
    const repeats = owner.within.at(-1)?.over === attribute.value;
    const within = repeats ? owner.within.slice(0, -1) : owner.within;
    const use = owner.foreign || owner.type === "backend.local" ? knownUse(attribute, body, owner) : undefined;
    if (use) found(use, attribute.value, within);
    const mentions = owner.foreign && !use && !META_ARGUMENTS.has(attribute.name);
    const type = mentions ? owner.type : undefined;
    // Most of a fleet is constants in Kubernetes resources.
    if (isConstant(attribute.value) && (type === undefined || NO_LOCAL_PATHS.test(type))) continue;
    searchExpression(attribute, type, (kind, node) => found(kind, node, within));
  }
  for (const block of body.blocks) {
    const label = block.labels[0] ?? "";
    const over = block.type === "dynamic" ? attributeOf(block.body, "for_each")?.value : undefined;
    if (over) {
      const iterator = attributeOf(block.body, "iterator")?.value;
      const name = (iterator && (stringOf(iterator) ?? referenceOf(iterator)?.[0])) ?? label;
      searchBody(block.body, { ...owner, within: [...owner.within, { name, over }] }, found);
    } else if (block.type === "provisioner" || block.type === "backend") {
      searchBody(block.body, { ...owner, type: `${block.type}.${label}` }, found);
    } else if (block.type === "data" && owner.type === "check") {
      findSites(block, found);
    } else {
      searchBody(block.body, block.type === "postrender" ? { ...owner, type: block.type } : owner, found);
    }
  }
}

function knownUse({ name, value }: Attribute, body: Body, owner: Owner): Use | undefined {
  if (!KNOWN_NAMES.has(name)) return undefined;
  const key = `${owner.type}.${name}`;
  const sibling = (other: string): Expression | undefined => attributeOf(body, other)?.value;
  if (PATHS.has(key)) return PATH;
  if (PRODUCTS.has(key)) return { kind: "product", address: owner.address, attribute: name };
  if (CHARTS.has(key)) return { kind: "chart", repository: sibling("repository") };
  if (!COMMANDS.has(key) && !(name === "postrender" && value.kind === "object")) return undefined;
  return { kind: "command", directory: sibling("working_dir"), interpreter: sibling("interpreter") };
}

/** `type` is given where mentions are wanted too. */
function searchExpression(
  { name, value }: Attribute,
  type: string | undefined,
  found: (use: Use, expression: Expression) => void,
): void {
  const local = type !== undefined && !NO_LOCAL_PATHS.test(type);
  let mentioned = local && PATH_NAME.test(name) && !(type === "module" && name === "source");
  walkExpression(value, (node) => {
    if (node.kind === "literal") mentioned ||= local && looksRelative(node.value);
    else if (node.kind === "variable") mentioned ||= type === "module" || (type !== undefined && node.name === "path");
    const reads = node.kind === "call" ? READERS.test(node.name) : isLoop(node);
    const count = reads ? countReads(node) : 0;
    if (count > 0) found({ kind: "read", nested: count > 1 }, node);
    return count === 0;
  });
  if (mentioned) found({ kind: "mention" }, value);
}

function isConstant({ kind }: Expression): boolean {
  return kind === "literal" || kind === "number";
}

function looksRelative(value: unknown): boolean {
  return typeof value === "string" && (value.startsWith("./") || value.startsWith("../"));
}

function isLoop(node: Expression): boolean {
  if (node.kind === "for") return true;
  return node.kind === "template" && node.parts.some((part) => typeof part !== "string" && !("start" in part));
}

function countReads(expression: Expression): number {
  let count = 0;
  walkExpression(expression, (node) => {
    if (node.kind === "call" && READERS.test(node.name)) count++;
  });
  return count;
}

/** The `backend` and `cloud` blocks in a `terraform` block. */
export function backendsIn({ body }: Block): Block[] {
  return [...blocksOf(body, "backend"), ...blocksOf(body, "cloud")];
}
