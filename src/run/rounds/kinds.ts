/** What a cluster's API says about a kind that a plan asked for in vain. All of it is pure. */

import { nearest } from "../../base/suggest.ts";
import type { ServedKind } from "../../kube/discovery.ts";
import { isBuiltInGroup } from "../../kube/kinds.ts";
import { textAt, valueAt } from "../../provider/values.ts";

export type Kind = Pick<ServedKind, "apiVersion" | "group" | "kind">;

/** The engine's error names the group and the kind, or neither. The rest is known where the manifest spells it out. */
export interface WantedKind {
  kind?: string | undefined;
  group?: string | undefined;
  apiVersion?: string | undefined;
}

export function isBuiltIn(group: string | undefined): boolean {
  return group !== undefined && isBuiltInGroup(group);
}

/** What a CRD serves. Nothing for any other manifest. */
export function kindsDefinedBy(manifest: unknown): Kind[] {
  const [group, kind] = [textAt(manifest, "spec", "group"), textAt(manifest, "spec", "names", "kind")];
  const versions = valueAt(manifest, ["spec", "versions"]);
  if (textAt(manifest, "kind") !== "CustomResourceDefinition" || !group || !kind || !Array.isArray(versions)) return [];
  return versions
    .filter((version) => valueAt(version, ["served"]) !== false)
    .map((version) => ({ group, kind, apiVersion: `${group}/${textAt(version, "name")}` }));
}

export function describeKind({ kind = "its kind", group, apiVersion = group }: WantedKind): string {
  return apiVersion ? `${kind} in ${apiVersion}` : kind;
}

export function isServed({ kind, group, apiVersion }: WantedKind, served: Kind[]): boolean {
  return served.some(
    (one) => one.kind === kind && one.group === group && one.apiVersion === (apiVersion ?? one.apiVersion),
  );
}

/** Why the kind looks like a mistake, where something much like it is served or about to be. */
export function likelyMistake({ kind, group }: WantedKind, served: Kind[]): string | undefined {
  if (kind === undefined || group === undefined) return undefined;
  const inGroup = served.filter((one) => one.group === group);
  const versions = inGroup.filter((one) => one.kind === kind).map(({ apiVersion }) => apiVersion);
  if (versions.length > 0) return `that version may have been removed, and ${kind} is in ${versions.join(" and ")}`;
  const [nearKind] = nearest(kind, new Set(inGroup.map((one) => one.kind)), 1);
  if (nearKind) return `did you mean ${nearKind}?`;
  const namesakes = served.filter((one) => one.kind === kind);
  const near = namesakes.find((one) => isBuiltIn(group) || nearest(group, [one.group]).length > 0);
  return near && `did you mean ${near.apiVersion}?`;
}
