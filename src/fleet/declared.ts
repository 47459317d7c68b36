/** The objects that a stack's code declares, from its files alone. It is how a guard knows of a stack yet to be planned. */

import type { Tree } from "../git/tree.ts";
import { readText } from "../git/tree.ts";
import type { Block, Body, Expression } from "../hcl/ast.ts";
import { evaluate, type Scope } from "../hcl/evaluate.ts";
import { parse } from "../hcl/parse.ts";
import { alternatives, lazy, list, memberOf, object, textOf, unknown, type Value } from "../hcl/value.ts";
import { attributeOf, blocksOf } from "../hcl/walk.ts";
import { ANY, namingIn, namingsInCharts, namingsInManifests, type Pattern } from "./declared-yaml.ts";
import { examine } from "./examine.ts";
import type { ModuleObserver } from "./inputs/collector.ts";
import { repeat } from "./inputs/repeat.ts";
import { repetitionsOf } from "./inputs/sites.ts";
import { InputSource, RecordingReader } from "./inputs/source.ts";
import { declaredFor } from "./settings/for-stack.ts";
import type { Fleet, Stack } from "./stack.ts";
import { GeneratedUnits } from "./terragrunt/stacks/generated-units.ts";

/** One instance of a `resource` block, or all of them where their keys are not known. */
export interface DeclaredResource {
  /** `TYPE.NAME`, without modules or keys. */
  block: string;
  type: string;
  /** Set for a manifest. */
  kind?: Pattern;
  namespace?: Pattern;
  /** Its object's name, or else its own `path` or `name`. */
  name?: Pattern;
}

export interface Declarations {
  resources: DeclaredResource[];
  /** The known ids of its `import` blocks, each with the type that it is imported to. */
  imports: { type: string; id: string }[];
  /** Whether any of its code is not in the repository. */
  partial: boolean;
}

const memo = new WeakMap<Tree, { source: InputSource; files: Map<string, Body>; stacks: Map<string, Declarations> }>();
const wordsMemo = new WeakMap<Stack["inputs"], Set<string>>();

export function declarationsOf(stack: Stack, tree: Tree, { settings }: Fleet, env: NodeJS.ProcessEnv): Declarations {
  const known = memo.get(tree) ?? { source: new InputSource(tree, env), files: new Map(), stacks: new Map() };
  memo.set(tree, known);
  const found = known.stacks.get(stack.path) ?? { resources: [], imports: [], partial: false };
  if (known.stacks.has(stack.path)) return found;

  const unit =
    stack.generation && GeneratedUnits.around(known.source, settings, stack.directory).units.get(stack.directory);
  const source = unit?.expansion.source ?? known.source;
  const bodyOf = (name: string): Body => {
    const body = known.files.get(name) ?? parse(readText(source.tree, name) ?? "", name).body;
    known.files.set(name, body);
    return body;
  };
  let modules = 0;
  const observe: ModuleObserver = (files) => {
    modules += files.length;
    const bodies = files.map(({ name, scope }) => ({ body: bodyOf(name), scope }));
    for (const { body, scope } of bodies) collect(found, body, withNamespaces(scope, bodies));
  };
  const declared = declaredFor(settings, stack);
  const examined = examine(new RecordingReader(source), stack.directory, declared, settings.engine, observe);
  found.resources.push(...inYamlFiles(stack, tree, found.resources));
  const remoteSource = examined.kind === "terragrunt" && found.resources.length === 0;
  found.partial = examined.downloadsModules === true || examined.errors.length > 0 || remoteSource || modules === 0;
  known.stacks.set(stack.path, found);
  return found;
}

/** The words in the strings of a stack's HCL, and in its YAML and JSON. Code that cannot be read gets its names from these. */
export function wordsIn({ inputs }: Stack, tree: Tree): Set<string> {
  const known = wordsMemo.get(inputs);
  if (known) return known;
  const texts = inputs.flatMap(({ name, kind, via }) => {
    const isData = kind === "data" && /\.(ya?ml|json)$/.test(name);
    const text = (isData || kind === "hcl") && !via.startsWith("widened") ? (readText(tree, name) ?? "") : "";
    return isData ? text : (text.match(/"[^"\n]*"/g) ?? []);
  });
  const words = new Set(texts.flatMap((text) => text.match(/[\w.-]+/g) ?? []));
  wordsMemo.set(inputs, words);
  return words;
}

export function matches(pattern: Pattern, text: string): boolean {
  return new RegExp(`^${pattern.map((piece) => piece.replace(/\W/g, "\\$&")).join(".*")}$`, "s").test(text);
}

/** The objects of local charts, and those of a manifest that takes its text from a data source over the stack's files. */
function inYamlFiles(stack: Stack, tree: Tree, declared: DeclaredResource[]): DeclaredResource[] {
  const charts = declared.flatMap((release) =>
    release.type === "helm_release"
      ? namingsInCharts(stack, tree, release).map((naming) => ({ ...release, type: "chart_manifest", ...naming }))
      : [],
  );
  const unread = declared.find(({ type, name }) => type.endsWith("_manifest") && name?.every((piece) => piece === ""));
  return [...charts, ...(unread ? namingsInManifests(stack, tree).map((naming) => ({ ...unread, ...naming })) : [])];
}

function collect(found: Declarations, body: Body, outer: Scope): void {
  for (const block of body.blocks.filter(({ type }) => type === "resource" || type === "import")) {
    repeat(outer, repetitionsOf(block), (scope, dormant) => {
      if (dormant) return;
      if (block.type === "resource") found.resources.push(...resourcesOf(block, scope));
      else found.imports.push(...importsOf(block, scope));
    });
  }
}

function resourcesOf({ labels: [type = "", label], body }: Block, scope: Scope): DeclaredResource[] {
  const base = { block: `${type}.${label}`, type };
  const argument = (within: Body | undefined, name: string): Value => {
    const attribute = within && attributeOf(within, name);
    return attribute ? evaluate(attribute.value, scope) : null;
  };
  const written = type.endsWith("_manifest")
    ? (attributeOf(body, "yaml_body") ?? attributeOf(body, "manifest"))
    : undefined;
  const { expression, isText } = written ? unconverted(written.value, type === "kubectl_manifest") : {};
  const manifest = expression && evaluate(expression, scope);
  if (isText) return patternsOf(manifest ?? null).map((yaml) => ({ ...base, ...namingIn(yaml) }));
  const [metadata] = blocksOf(body, "metadata");
  const field = (name: string): Value =>
    manifest === undefined ? argument(metadata?.body ?? body, name) : memberOf(memberOf(manifest, "metadata"), name);
  const [kind] = manifest === undefined ? [] : patternsOf(memberOf(manifest, "kind"));
  const names = patternsOf(field(!metadata && attributeOf(body, "path") ? "path" : "name"));
  const namespaces = patternsOf(field("namespace") ?? (metadata || type === "helm_release" ? "default" : null));
  return names.flatMap((name) => namespaces.map((namespace) => ({ ...base, kind, namespace, name })));
}

function importsOf({ body }: Block, scope: Scope): Declarations["imports"] {
  const [to, id] = [attributeOf(body, "to"), attributeOf(body, "id")];
  const type = to && typeIn(to.value);
  const ids = id ? patternsOf(evaluate(id.value, scope)).filter((pattern) => pattern.length === 1) : [];
  return type ? ids.map(([text = ""]) => ({ type, id: text })) : [];
}

/** Reads an address as a chain of members, whatever its keys are. */
function typeIn(address: Expression): string | undefined {
  const names: string[] = [];
  const chain = (name: string): Value => {
    names.push(name);
    return lazy(chain);
  };
  evaluate(address, { variable: (name) => (name === "each" ? unknown("") : chain(name)) });
  return names.find((name, index) => name !== "module" && names[index - 1] !== "module" && name.includes("_"));
}

/** What is inside a `yamlencode`, a `yamldecode` or their like, which the evaluator leaves unknown. */
function unconverted(expression: Expression, isText: boolean): { expression?: Expression; isText?: boolean } {
  const converts = expression.kind === "call" && /^(yaml|json)(en|de)code$/.test(expression.name);
  const inner = converts ? expression.args[0] : undefined;
  return inner ? unconverted(inner, !isText) : { expression, isText };
}

function patternsOf(value: Value): Pattern[] {
  return alternatives(value).map((option) => {
    const text = option === null ? undefined : textOf(option);
    return text === undefined ? ANY : typeof text === "string" ? [text] : text.pieces;
  });
}

/** Most objects name their namespace by way of the resource that makes it, which the engine would have to read. */
function withNamespaces(scope: Scope, module: { body: Body; scope: Scope }[]): Scope {
  const namespace = (type: string, label: string): Value => {
    for (const file of module) {
      const block = blocksOf(file.body, "resource").find(({ labels }) => labels[0] === type && labels[1] === label);
      const [metadata] = block && repetitionsOf(block).length === 0 ? blocksOf(block.body, "metadata") : [];
      const written = metadata && attributeOf(metadata.body, "name");
      const name = written && evaluate(written.value, file.scope);
      if (name) return object(Object.entries({ id: name, metadata: list([object([["name", name]])]) }));
    }
    return unknown(`${type}.${label} is known only to the engine`);
  };
  return {
    ...scope,
    variable: (name) =>
      /^kubernetes_namespace(_v1)?$/.test(name) ? lazy((label) => namespace(name, label)) : scope.variable(name),
  };
}
