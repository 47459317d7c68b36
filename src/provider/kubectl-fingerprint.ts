/** The kubectl provider's record of what it read: the live values of the fields that the YAML declares. */
import { sha256 } from "../base/digest.ts";
import { isObject } from "../base/json.ts";
import { LAST_APPLIED } from "../kube/names.ts";
import type { KubeObject } from "../kube/objects.ts";
import { isIgnored, sentManifest, withEncodedData } from "./kubectl-manifest.ts";
import { textAt, withValue } from "./values.ts";

const NEVER_COMPARED =
  /^(status|metadata\.(finalizers|initializers|ownerReferences|creationTimestamp|generation|resourceVersion|uid|managedFields))(\.|$)/;

/** Whether the refresh found other values than the provider's last apply left. */
export function hasDrifted(values: unknown): boolean {
  // Version 3 of alekc's provider has this in place of the two hashes.
  if (textAt(values, "drift")) return true;
  return textAt(values, "yaml_incluster") !== textAt(values, "live_manifest_incluster");
}

/** Whether the refresh that gave these values saw this very object, as far as a plan depends on it. */
export function refreshSaw(values: unknown, live: KubeObject): boolean {
  const found = new Map(flatten(live));
  // The provider fills in the namespace where the YAML has none.
  const sent = withValue(
    withEncodedData(sentManifest(values) ?? {}),
    ["metadata", "namespace"],
    live.metadata.namespace,
  );
  const fields = flatten(sent)
    .map(([path]) => path)
    .filter((path) => found.has(path) && !NEVER_COMPARED.test(path) && !isIgnored(values, path))
    .filter((path) => path !== `metadata.annotations.${LAST_APPLIED}`)
    .sort();
  const lines = (spell: (value: string) => string): string =>
    fields.map((path) => `${path}=${spell(found.get(path)?.trim() ?? "")}`).join("\n");
  // alekc's provider hashes each value, and gavinbunney's the whole text.
  const spellings = [lines(sha256), sha256(lines(String))];
  return (
    textAt(values, "live_uid") === live.metadata.uid &&
    spellings.includes(textAt(values, "live_manifest_incluster") ?? "")
  );
}

function flatten(value: unknown, steps: string[] = []): [path: string, value: string][] {
  if (!Array.isArray(value) && !isObject(value)) return [[steps.join("."), String(value)]];
  const entries = [...Object.entries(value), ...(Array.isArray(value) ? [["#", value.length] as const] : [])];
  return entries.flatMap(([key, item]) => flatten(item, [...steps, key]));
}
