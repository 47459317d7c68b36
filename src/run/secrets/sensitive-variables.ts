import { readdirSync } from "node:fs";
import { resolve } from "node:path";
import type { Expression } from "../../hcl/ast.ts";
import { readFiles, readModuleFiles } from "../../hcl/module-files.ts";
import { attributeOf, blocksOf, stringOf, walkExpression } from "../../hcl/walk.ts";

const LOADED_VALUES = /(^terraform|\.auto)\.tfvars(\.json)?$/;

/**
 * The values of a root module's sensitive variables, as far as its files and environment show. A plan names them all,
 * but a provider can quote one in the error of a plan that fails.
 */
export function sensitiveVariables(directory: string, varFiles: string[], env: NodeJS.ProcessEnv): unknown[] {
  const sensitive = readModuleFiles(directory)
    .flatMap(({ body }) => blocksOf(body, "variable"))
    .filter(({ body }) =>
      ["sensitive", "ephemeral"].some((name) => {
        const flag = attributeOf(body, name)?.value;
        return flag !== undefined && !(flag.kind === "literal" && flag.value === false);
      }),
    );
  if (sensitive.length === 0) return [];
  const names = [...readdirSync(directory).filter((name) => LOADED_VALUES.test(name)), ...varFiles];
  const values = readFiles(names.map((name) => resolve(directory, name)));
  return sensitive.flatMap(({ labels: [name = ""], body }) => {
    const written = [attributeOf(body, "default"), ...values.map((file) => attributeOf(file.body, name))];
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
