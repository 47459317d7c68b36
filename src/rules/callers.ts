/** Finds what a repository passes to a module's variables, without evaluating anything. */
import { posix } from "node:path";
import { unlessUnreadable } from "../fleet/inputs/unreadable.ts";
import { follow, type Tree } from "../git/tree.ts";
import type { Body, Expression } from "../hcl/ast.ts";
import { isModuleFile } from "../hcl/module-files.ts";
import { parse } from "../hcl/parse.ts";
import { attributeOf, blocksOf, referenceOf, stringOf, walkBody, walkExpression } from "../hcl/walk.ts";

const LOCAL_SOURCE = /\bsource"?\s*[=:]\s*"(\.\.?\/[^"]*)"/g;

/** `from` is the module whose locals and variables the value can refer to. */
export interface Passed<Module> {
  value: Expression;
  from?: Module;
}

interface Index {
  /** By a module's directory, the files that may call it. */
  calls: Map<string, Set<string>>;
  /** Var files, and Terragrunt's. */
  others: string[];
}

/** Nothing is read until the first question. Terragrunt's inputs count for every module with a variable of that name. */
export function callersIn<Module>(
  tree: Tree,
  moduleIn: (directory: string) => Module,
): (directory: string, variable: string) => Passed<Module>[] {
  let index: Index | undefined;
  const answers = new Map<string, Passed<Module>[]>();
  const inputs = new Map<string, Expression[]>();
  const textOf = (file: string): string =>
    unlessUnreadable(
      () => {
        const { path, entry } = follow(tree, file);
        return entry?.type === "file" ? tree.read(path).toString() : "";
      },
      () => "",
    );
  const bodyOf = (file: string): Body => parse(textOf(file), file).body;

  function find(directory: string, variable: string): Passed<Module>[] {
    index ??= indexOf(tree, textOf);
    const inCalls = [...(index.calls.get(directory) ?? [])].flatMap((file) =>
      blocksOf(bodyOf(file), "module").flatMap(({ body }) => {
        const [source, value] = ["source", variable].map((name) => attributeOf(body, name)?.value);
        const isCall = calledFrom(file, stringOf(source) ?? "") === directory;
        return isCall && value ? [{ value, from: moduleIn(posix.dirname(file)) }] : [];
      }),
    );
    const inVarFiles = index.others
      .filter((file) => !file.endsWith(".hcl") && (directory === "." || file.startsWith(`${directory}/`)))
      .flatMap((file) => attributeOf(bodyOf(file), variable)?.value ?? []);
    const inInputs =
      inputs.get(variable) ??
      index.others
        .filter((file) => file.endsWith(".hcl") && textOf(file).includes(variable))
        .flatMap((file) => inputsNamed(bodyOf(file), variable));
    inputs.set(variable, inInputs);
    return [...inCalls, ...[...inVarFiles, ...inInputs].map((value) => ({ value }))];
  }

  return (directory, variable) => {
    const key = `${directory}\0${variable}`;
    const answer = answers.get(key) ?? find(directory, variable);
    answers.set(key, answer);
    return answer;
  };
}

function indexOf(tree: Tree, textOf: (file: string) => string): Index {
  const tracked = tree.files().filter((file) => tree.entry(file)?.status === "tracked");
  const calls = new Map<string, Set<string>>();
  for (const file of tracked.filter(isModuleFile))
    for (const [, source = ""] of textOf(file).matchAll(LOCAL_SOURCE))
      calls.set(calledFrom(file, source), (calls.get(calledFrom(file, source)) ?? new Set<string>()).add(file));
  return { calls, others: tracked.filter((file) => /(?<!\.lock)\.hcl$|\.tfvars(\.json)?$/.test(file)) };
}

function calledFrom(file: string, source: string): string {
  return posix.join(posix.dirname(file), source, ".").replace(/\/$/, "");
}

/** The values of that key in any object of a Terragrunt file, and the locals that those name. */
function inputsNamed(body: Body, variable: string): Expression[] {
  const values = new Set<Expression>();
  walkBody(body, (node) => {
    for (const { key, value } of node.kind === "object" ? node.items : [])
      if (stringOf(key) === variable) values.add(value);
  });
  const locals = blocksOf(body, "locals").flatMap((block) => block.body.attributes);
  for (const value of values)
    walkExpression(value, (node) => {
      const [root, name] = referenceOf(node) ?? [];
      for (const local of locals) if (root === "local" && local.name === name) values.add(local.value);
    });
  return [...values];
}
