/**
 * A probe needs a provider's credentials, and the ledger may not hold them. So a run stores where it found each one, as
 * a recipe, and a probe looks there again.
 */
import { readFileSync, statSync } from "node:fs";
import { delimiter, isAbsolute, relative, resolve } from "node:path";
import { isObject, parseJson } from "../base/json.ts";
import type { Body, Expression } from "../hcl/ast.ts";
import { parse } from "../hcl/parse.ts";
import { MAX_TEXT } from "../hcl/value.ts";
import { stringOf } from "../hcl/walk.ts";
import type { Access, Recipe } from "../ledger/outside-inputs.ts";

/** The arguments of providers and backends whose values are stored as they are. Any other text is taken for a secret. */
const PLAIN =
  /^(address|region|s3_endpoint|profile|custom_ca_bundle|namespace|mount|path|method|role|role_name|name|username|filename|server|host|insecure|tls_server_name|skip_tls_verify|cluster_ca_certificate|load_config_file|config_\w+|\w+_(file|dir))$/;
const PATH = /^(config_paths?|filename|\w+_(file|dir))$/;
const PATH_VARIABLE = /^(KUBE_?CONFIG(_PATHS?)?|VAULT_(CACERT|CAPATH|CLIENT_(CERT|KEY))|PGSSL(ROOTCERT|CERT|KEY))$/;
const PLAIN_VARIABLE =
  /^(KUBE_(CTX\w*|HOST|INSECURE|TLS_SERVER_NAME|LOAD_CONFIG_FILE|NAMESPACE|CLUSTER_CA_CERT_DATA)|VAULT_(ADDR|CACERT_BYTES|NAMESPACE|SKIP_VERIFY|TLS_SERVER_NAME)|PG(HOST|PORT|DATABASE|USER|SSLMODE|_\w+_NAME)|AWS_PROFILE|HOME)$/;
/** These have an address, with or without a password in it. */
const CONNECTION_STRING = /^(conn_str|url)$/;
const CREDENTIAL = /^(https?:\/\/(?:[^/@:]*:)?|\w+:\/\/[^/@:]*:|.*\bpassword\s*=\s*'?)([^@&\s']+)(.*)$/s;

/** Where a run's secrets can have come from. */
export interface Places {
  root: string;
  /** Where the engine ran. */
  directory: string;
  env: NodeJS.ProcessEnv;
  /** What Terragrunt added to `env` for the engine's connections. */
  variables?: Record<string, string>;
  /** Absolute paths, the most portable first. */
  files: string[];
  isSecret(text: string): boolean;
}

export function accessFor(given: Record<string, unknown>, places: Places): Access {
  const recipes = recipesFor(given, places);
  const variables = Object.entries(places.variables ?? {}).map(
    ([name, value]) => [name, recipeFor(argumentLike(name), value, places)] as const,
  );
  const paths = [
    ...Object.entries({ ...places.env, ...places.variables }).flatMap(([name, value]) =>
      PATH_VARIABLE.test(name) && value ? value : [],
    ),
    ...[...JSON.stringify(given).matchAll(/"(?:config_paths?|filename|\w+_(?:file|dir))":\[?"([^"]+)/g)].map(
      (at) => at[1],
    ),
  ];
  const relativeToEngine = paths.some((path = "") => /^[^/~]/.test(path));
  return {
    arguments: recipes,
    ...(variables.length > 0 && { variables: Object.fromEntries(variables) }),
    ...(relativeToEngine && { directory: relative(places.root, places.directory) }),
  };
}

/** An argument that is stored as this variable has to be. */
function argumentLike(variable: string): string {
  if (variable === "PG_CONN_STR") return "conn_str";
  if (PATH_VARIABLE.test(variable)) return "filename";
  return PLAIN_VARIABLE.test(variable) ? "name" : "token";
}

function recipesFor(given: Record<string, unknown>, places: Places): Record<string, Recipe> {
  const set = Object.entries(given).filter(([, value]) => value !== undefined && value !== null && value !== "");
  return Object.fromEntries(set.map(([name, value]) => [name, recipeFor(name, value, places)]));
}

function recipeFor(name: string, value: unknown, places: Places): Recipe {
  if (typeof value === "number" || typeof value === "boolean") return { is: value };
  if (Array.isArray(value)) return { list: value.map((item) => recipeFor(name, item, places)) };
  if (isObject(value)) return { object: recipesFor(value, places) };
  if (typeof value !== "string") return { unknown: true };
  if (CONNECTION_STRING.test(name)) return connectionString(value, places);
  if (!PLAIN.test(name) || places.isSecret(value)) return locate(value, places);
  const path = PATH.test(name) && isAbsolute(value) && !value.includes(delimiter) ? within(places.root, value) : value;
  return path === value ? { is: value } : { path };
}

/** The password alone often comes from a variable, and the whole is then in no place that another checkout has. */
function connectionString(text: string, places: Places): Recipe {
  const whole = locate(text, places);
  if ("variable" in whole) return whole;
  const [, before = "", credential = "", after = ""] = CREDENTIAL.exec(text) ?? [];
  const hasOne = /password\s*=/.test(before) || after.startsWith("@");
  const plain = hasOne ? before + after : text;
  if (places.isSecret(plain) || /password\s*=.*password\s*=|sshkey=|sslpassword/s.test(text)) return whole;
  if (!hasOne) return { is: text };
  const part = locate(credential, places);
  return "unknown" in part ? whole : { join: [{ is: before }, part, { is: after }] };
}

function locate(secret: string, { root, env, files }: Places): Recipe {
  const variable = Object.keys(env)
    .sort()
    .find((name) => env[name] === secret);
  if (variable !== undefined) return { variable };
  for (const file of files) {
    const text = textOf(file);
    if (!text?.includes(secret.trim()) && !text?.includes("\\")) continue;
    if (text.trim() === secret.trim()) return { file: within(root, file) };
    const found = literalsIn(text, file).find(({ value }) => value === secret);
    if (found) return { file: within(root, file), at: found.at };
  }
  return { unknown: true };
}

function within(root: string, path: string): string {
  const inside = relative(root, path);
  return inside.startsWith("..") ? path : inside;
}

/** The variables that a recipe names. */
export function variablesIn(recipe: Recipe): string[] {
  if ("variable" in recipe) return [recipe.variable];
  if ("object" in recipe) return Object.values(recipe.object).flatMap(variablesIn);
  return ("join" in recipe ? recipe.join : "list" in recipe ? recipe.list : []).flatMap(variablesIn);
}

/** The arguments as they are now. An argument with any part that cannot be found is left out. */
export function follow(
  { arguments: recipes }: Access,
  { root, env }: Pick<Places, "root" | "env">,
): { given: Record<string, unknown>; complete: boolean } {
  const all = (parts: Recipe[]): unknown[] | undefined => {
    const values = parts.map(resolved);
    return values.includes(undefined) ? undefined : values;
  };
  const resolved = (recipe: Recipe): unknown => {
    if ("is" in recipe) return recipe.is;
    if ("variable" in recipe) return env[recipe.variable];
    if ("path" in recipe) return resolve(root, recipe.path);
    if ("file" in recipe) return valueIn(resolve(root, recipe.file), recipe.at);
    if ("join" in recipe) return all(recipe.join)?.join("");
    if ("list" in recipe) return all(recipe.list);
    if ("unknown" in recipe) return undefined;
    const values = all(Object.values(recipe.object));
    return values && Object.fromEntries(Object.keys(recipe.object).map((name, at) => [name, values[at]]));
  };
  const found = Object.entries(recipes).map(([name, recipe]) => [name, resolved(recipe)] as const);
  const known = found.filter(([, value]) => value !== undefined);
  return { given: Object.fromEntries(known), complete: known.length === found.length };
}

function valueIn(file: string, at: string[] | undefined): string | undefined {
  const text = textOf(file);
  if (text === undefined || !at) return text?.trim();
  return literalsIn(text, file).find((literal) => literal.at.join("\0") === at.join("\0"))?.value;
}

function textOf(file: string): string | undefined {
  const stats = statSync(file, { throwIfNoEntry: false });
  return stats?.isFile() && stats.size <= MAX_TEXT ? readFileSync(file, "utf8") : undefined;
}

interface Literal {
  at: string[];
  value: string;
}

function literalsIn(text: string, file: string): Literal[] {
  const json = parseJson(text);
  return json === undefined ? inBody(parse(text, file).body, []) : inData(json, []);
}

function inData(data: unknown, at: string[]): Literal[] {
  if (typeof data === "string") return [{ at, value: data }];
  return typeof data === "object"
    ? Object.entries(data ?? {}).flatMap(([key, item]) => inData(item, [...at, key]))
    : [];
}

/** A block is told from others of its name by its position among them. */
function inBody({ attributes, blocks }: Body, at: string[]): Literal[] {
  const met = new Map<string, number>();
  return [
    ...attributes.flatMap(({ name, value }) => inExpression(value, [...at, name])),
    ...blocks.flatMap(({ type, labels, body }) => {
      const header = [type, ...labels].join(" ");
      met.set(header, (met.get(header) ?? 0) + 1);
      return inBody(body, [...at, `${header} ${met.get(header)}`]);
    }),
  ];
}

function inExpression(expression: Expression, at: string[]): Literal[] {
  if (expression.kind === "object")
    return expression.items.flatMap(({ key, value }) => inExpression(value, [...at, stringOf(key) ?? ""]));
  const value = stringOf(expression);
  return value === undefined ? [] : [{ at, value }];
}
