import { readdirSync, readFileSync, statSync } from "node:fs";
import { resolve } from "node:path";
import type { Body, Expression } from "../hcl/ast.ts";
import { parse } from "../hcl/parse.ts";
import { attributeOf, blocksOf, stringOf, walkExpression } from "../hcl/walk.ts";

const CODE = /\.(tf|tofu)(\.json)?$/;
const LOADED_VALUES = /(^terraform|\.auto)\.tfvars(\.json)?$/;

/**
 * The values of a root module's sensitive variables, as far as its files and environment show. A plan names them all,
 * but a provider can quote one in the error of a plan that fails.
 */
export function sensitiveVariables(directory: string, varFiles: string[], env: NodeJS.ProcessEnv): unknown[] {
  const names = readdirSync(directory);
  const bodies = (files: string[]): Body[] =>
    files
      .map((name) => resolve(directory, name))
      .filter((path) => statSync(path, { throwIfNoEntry: false })?.isFile())
      .map((path) => parse(readFileSync(path, "utf8"), path).body);
  const sensitive = bodies(names.filter((name) => CODE.test(name)))
    .flatMap((body) => blocksOf(body, "variable"))
    .filter(({ body }) => {
      const flag = attributeOf(body, "sensitive")?.value;
      return flag !== undefined && !(flag.kind === "literal" && flag.value === false);
    });
  if (sensitive.length === 0) return [];
  const values = bodies([...names.filter((name) => LOADED_VALUES.test(name)), ...varFiles]);
  return sensitive.flatMap(({ labels: [name = ""], body }) => {
    const written = [attributeOf(body, "default"), ...values.map((file) => attributeOf(file, name))];
    return [env[`TF_VAR_${name}`], ...written.flatMap((attribute) => stringsIn(attribute?.value))];
  });
}

function stringsIn(expression: Expression | undefined): (string | undefined)[] {
  const strings: (string | undefined)[] = [];
  walkExpression(expression, (node) => {
    if (node.kind === "object") strings.push(...node.items.flatMap(({ value }) => stringsIn(value)));
    else strings.push(stringOf(node));
    return node.kind !== "object";
  });
  return strings;
}
