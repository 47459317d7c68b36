/** Follows references through a stack's configuration, to the resources and data sources that a block depends on. */
import { isObject } from "../../base/json.ts";
import type { ConfigBlock, ConfigModule, Plan, ProviderConfig } from "../../engine/formats/plan.ts";
import type { Expression } from "../../hcl/ast.ts";
import { referenceOf, walkBody, walkExpression } from "../../hcl/walk.ts";
import { argumentOf, blocksIn, childModule, type Module, withoutKeys } from "../../provider/configuration.ts";

/** One module of the configuration. */
interface Scope {
  /** `module.a.module.b.`, or nothing for the root. */
  prefix: string;
  config: ConfigModule;
  /** A plan leaves out locals, so they are read from the source. Absent for a downloaded module that was not read. */
  source: Module | undefined;
  caller?: { scope: Scope; call: ConfigBlock };
}

/** Every address here is without the keys of `count` and `for_each`. */
export class References {
  readonly #scopes = new Map<string, Scope>();
  /** Resources, data sources and module calls, by address. */
  readonly #blocks = new Map<string, { scope: Scope; block: ConfigBlock }>();

  constructor({ configuration }: Plan, source: Module | undefined) {
    this.#index({ prefix: "", config: configuration?.root_module ?? {}, source });
  }

  block(address: string): ConfigBlock | undefined {
    return this.#blocks.get(address)?.block;
  }

  /** The blocks that have a `count` or a `for_each`. */
  repeated(): string[] {
    return [...this.#blocks].flatMap(([address, { block }]) => (keysOf(block).some(Boolean) ? [address] : []));
  }

  /** All that a block depends on, directly or not. */
  behind(address: string): Set<string> {
    const found = this.#blocks.get(address);
    return this.#closure(found?.scope, found ? namesOfBlock(found.block) : []);
  }

  /** All that a block's `count` or `for_each` depends on. */
  behindKeysOf(address: string): Set<string> {
    const found = this.#blocks.get(address);
    return this.#closure(found?.scope, found ? namesIn(keysOf(found.block)) : []);
  }

  /** All that one argument of a block is worked out from. `path` leads through nested blocks, and has no positions. */
  behindArgument(address: string, path: string[]): Set<string> {
    const found = this.#blocks.get(address);
    if (!found) return new Set();
    const { scope, block } = found;
    const written = expressionsAt(block.expressions, path);
    const names = written.length > 0 || path.length === 1 ? namesIn(written) : namesOfDynamic(scope, address, path[0]);
    const keys = names.some((one) => one.startsWith("each.")) ? namesIn(keysOf(block)) : [];
    return this.#closure(scope, [...names, ...keys], { valuesOnly: true });
  }

  /** Whether the plan has an argument's own references. For a part of an object it has those of the whole. */
  tellsApart(address: string, path: string[]): boolean {
    const parents = expressionsAt(this.block(address)?.expressions, path.slice(0, -1));
    return parents.length > 0 && !parents.some(isExpression);
  }

  behindProvider(
    { module_address: module, expressions }: ProviderConfig,
    options?: { valuesOnly: boolean },
  ): Set<string> {
    return this.#closure(this.#scopes.get(module ? `${module}.` : ""), namesIn(expressions), options);
  }

  #index(scope: Scope): void {
    const { prefix, config, source } = scope;
    this.#scopes.set(prefix, scope);
    for (const block of config.resources ?? []) this.#blocks.set(prefix + block.address, { scope, block });
    for (const [name, call] of Object.entries(config.module_calls ?? {})) {
      this.#blocks.set(`${prefix}module.${name}`, { scope, block: call });
      this.#index({
        prefix: `${prefix}module.${name}.`,
        config: call.module ?? {},
        source: source && (childModule(source, name) ?? source.children.get(name)),
        caller: { scope, call },
      });
    }
  }

  /** `valuesOnly` leaves out what is only waited for, and what a resource or a data source is itself made from. */
  #closure(start: Scope | undefined, names: string[], { valuesOnly = false } = {}): Set<string> {
    const reached = new Map<string, [Scope, string]>();
    const reach = (scope: Scope | undefined, more: string[]): void => {
      if (scope) for (const name of more) reached.set(scope.prefix + name, [scope, name]);
    };
    reach(start, valuesOnly ? names : [...names, CALL]);
    // A map's iterator also visits what is added on the way.
    for (const [scope, name] of reached.values())
      if (!valuesOnly || /^(var|local|module)\./.test(name)) reach(...this.#follow(scope, name));
    // Terraform's plan does not list the ephemeral blocks.
    const blocks = [...reached].filter(
      ([address, [, name]]) => this.#blocks.has(address) || name.startsWith("ephemeral."),
    );
    return new Set(blocks.map(([address]) => address));
  }

  /** The names that one name stands for, and the module in which they are meant. */
  #follow(scope: Scope, name: string): [Scope | undefined, string[]] {
    const { prefix, caller } = scope;
    const [first, second = "", output] = name.split(".");
    if (name === CALL) return [caller?.scope, caller ? namesOfBlock({ ...caller.call, expressions: {} }) : []];
    if (first === "var") return [caller?.scope, namesIn(caller?.call.expressions?.[second])];
    if (first === "local") return [scope, namesOfLocal(scope, second)];
    if (first !== "module") return [scope, namesOfBlock(this.block(prefix + name) ?? {})];
    const child = this.#scopes.get(`${prefix}module.${second}.`);
    const read = output === undefined ? undefined : child?.config.outputs?.[output];
    return [child, read ? [...namesIn(read), ...(read.depends_on ?? []).map(nameOf)] : everythingIn(child)];
  }
}

/** Stands for the module's own call, whose `depends_on`, `count` and `for_each` hold for all that is in it. */
const CALL = "(call)";

function keysOf({ count_expression, for_each_expression }: ConfigBlock): unknown[] {
  return [count_expression, for_each_expression];
}

function namesOfBlock(block: ConfigBlock): string[] {
  return [...namesIn([block.expressions, keysOf(block)]), ...(block.depends_on ?? []).map(nameOf), CALL];
}

function isExpression(node: unknown): boolean {
  return isObject(node) && ("constant_value" in node || Array.isArray(node.references));
}

function expressionsAt(node: unknown, path: string[]): unknown[] {
  if (Array.isArray(node)) return node.flatMap((nested) => expressionsAt(nested, path));
  const [name, ...rest] = path;
  if (!isObject(node)) return [];
  return name === undefined || isExpression(node) ? [node] : expressionsAt(node[name], rest);
}

/** A plan leaves out `dynamic` blocks, so they are read from the source. */
function namesOfDynamic({ source }: Scope, address: string, label: string | undefined): string[] {
  const resources = source ? blocksIn(source, ["resource", ...address.split(".").slice(-2)]) : [];
  const names: string[] = [];
  for (const { type, labels, body } of resources.flatMap(({ node }) => node.body.blocks))
    if (type === "dynamic" && labels[0] === label) walkBody(body, noteIn(names));
  return names;
}

function noteIn(names: string[]): (expression: Expression) => void {
  return (expression) => {
    const reference = referenceOf(expression);
    if (reference) names.push(nameOf(reference.join(".")));
  };
}

/** The engine lists each reference with all its beginnings: `module.a.b`, and then `module.a`. */
function namesIn(expressions: unknown): string[] {
  if (Array.isArray(expressions)) return expressions.flatMap(namesIn);
  if (!isObject(expressions) || "constant_value" in expressions) return [];
  if (!Array.isArray(expressions.references)) return Object.values(expressions).flatMap(namesIn);
  const all = expressions.references.map(String).map(withoutKeys);
  return all.filter((one) => !all.some((longer) => longer.startsWith(`${one}.`))).map(nameOf);
}

/** A reference without the attributes that it reads. */
function nameOf(reference: string): string {
  const parts = withoutKeys(reference).split(".");
  return parts.slice(0, ["data", "ephemeral", "module"].includes(parts[0] ?? "") ? 3 : 2).join(".");
}

function namesOfLocal(scope: Scope, name: string): string[] {
  const value = scope.source && argumentOf(scope.source, ["locals"], name)?.node;
  if (!value) return everythingIn(scope);
  const names: string[] = [];
  walkExpression(value, noteIn(names));
  return names;
}

function everythingIn(scope: Scope | undefined): string[] {
  const { resources = [], module_calls = {}, variables = {} } = scope?.config ?? {};
  return [
    ...resources.map(({ address }) => address),
    ...Object.keys(module_calls).map((name) => `module.${name}`),
    ...Object.keys(variables).map((name) => `var.${name}`),
  ];
}
