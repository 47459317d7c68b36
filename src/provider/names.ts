/** What people call the real thing behind a resource, for whoever has to decide whether it may go. */
import { isObject } from "../base/json.ts";
import { MASK } from "../base/secrets.ts";
import type { ResourceChange } from "../engine/formats/plan.ts";
import { markAt, sensitiveMarks } from "../engine/formats/sensitive.ts";
import { describeObject } from "../kube/objects.ts";
import { isInCluster, managedOf, STATE_ONLY } from "./managed.ts";
import { textAt } from "./values.ts";

/** The attributes that providers name things by, the most telling first. */
const NAMING = [
  ["bucket"],
  ["identifier"],
  ["cluster_identifier"],
  ["function_name"],
  ["fqdn"],
  ["name"],
  ["display_name"],
  ["role_name"],
  ["title"],
  ["tags", "Name"],
  ["path"],
];
/** The id of such a resource can be the credential itself, whether or not its provider marks it. */
const CREDENTIAL = /(token|password|credentials?|secret_id|_key|apikey|webhook)s?(_v\d+)?$/;

/**
 * `Namespace mail`, `web (i-0abc)`. It is made only of values that are not marked sensitive, and is `undefined` for a
 * resource that exists in state alone. The caller masks the secrets that have no mark.
 */
export function nameBefore(resource: ResourceChange): string | undefined {
  const { address, type, change } = resource;
  const hidden: string[] = [];
  const values = withoutMarked(change.before, sensitiveMarks(resource, "before"), hidden);
  if (STATE_ONLY.test(type)) return textAt(values, "filename");
  if (isInCluster(type)) {
    const { object, id, patch } = managedOf(address, type, values) ?? {};
    if (object) return `${patch ? "fields of " : ""}${describeObject(object)}`;
    return id && `Helm release ${id}`;
  }
  const names = NAMING.flatMap((path) => textAt(values, ...path) ?? []);
  const id = textAt(values, "id");
  // Providers make ids from names and values, and the id does not inherit their mark.
  const isTelltale =
    CREDENTIAL.test(type) || names.includes(MASK) || hidden.some((secret) => id?.toLowerCase().includes(secret));
  const [name] = names;
  if (id === undefined || isTelltale) return name;
  return name === undefined || id.includes(name) ? id : `${name} (${id})`;
}

/** The marked strings go into `hidden`, in lower case. */
function withoutMarked(value: unknown, marks: unknown, hidden: string[]): unknown {
  if (Array.isArray(value)) return value.map((item, index) => withoutMarked(item, markAt(marks, index), hidden));
  if (isObject(value)) {
    const entries = Object.entries(value).map(([key, item]) => [key, withoutMarked(item, markAt(marks, key), hidden)]);
    return Object.fromEntries(entries);
  }
  if (marks !== true || value === null || value === "") return value;
  hidden.push(String(value).toLowerCase());
  return MASK;
}
