/** Helm values that nobody has marked as sensitive, and whose keys show them to be secrets. */
import { isObject } from "../base/json.ts";
import { firstGoDocument } from "./go-yaml.ts";
import { namedSecretsIn } from "./secret-names.ts";
import { listAt, textAt, valueAt } from "./values.ts";

/** The last words of a key, spelled as `wordsOf` gives them. */
const HOLDS_SECRET =
  /(passw(or)?d|passphrase|token|secret|credentials?|(^|_)(pass|pwd|pat|dsn|salt)|conn(ection)?_?str(ing)?|(api|access|secret|private|encryption|signing|licen[cs]e|master|auth|ssh|tls|app)_?key(_base)?)$/;
/** A map whose every value is a secret. */
const HOLDS_SECRETS = /(^|_)(secrets|credentials|secret_(env|data)|env_secrets?|string_data)$/;
/** Charts also take the name of a Secret, and the key to read in it. */
const REFERS =
  /existing|(^|_)(pull|tls|from|use|create)_secrets?$|_refs?$|secret_keys$|(^|_)(name|namespace|type|path)$/;

/** In the arguments of a `helm_release`. */
export function secretsInArguments(release: unknown): string[] {
  const sets = [...listAt(release, "set"), ...listAt(release, "set_list")].map((entry) =>
    (textAt(entry, "name") ?? "")
      .split(/(?<!\\)\./)
      .reduceRight((inner, key) => ({ [key]: inner }), valueAt(entry, ["value"])),
  );
  const documents = listAt(release, "values").map((text) => firstGoDocument(String(text)) ?? text);
  return [...documents, ...sets].flatMap(secretsInValues);
}

export function secretsInValues(values: unknown): string[] {
  const within = (item: unknown, key: string, parent: string): string[] => {
    if (REFERS.test(key)) return [];
    if (Array.isArray(item)) return item.flatMap((element) => within(element, HOLDS_SECRET.test(key) ? key : "", ""));
    if (isObject(item)) return Object.entries(item).flatMap(([name, inner]) => within(inner, wordsOf(name), key));
    const isSecret = HOLDS_SECRET.test(key) || HOLDS_SECRETS.test(parent) || (parent === "tls" && key === "key");
    return isSecret && (typeof item === "string" || typeof item === "number") ? [String(item)] : [];
  };
  return [...within(values, "", ""), ...namedSecretsIn(values)];
}

/** `admin_password` for `adminPassword` or `admin-password`. */
function wordsOf(key: string): string {
  return key.replace(/\\?[.-]|(?<=[a-z\d])(?=[A-Z])/g, "_").toLowerCase();
}
