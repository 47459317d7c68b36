import { digest } from "../../base/digest.ts";
import { UserError } from "../../base/errors.ts";
import type { KubeClient } from "../../kube/client.ts";
import { hasStatus } from "../../kube/errors.ts";
import { CONFIG_MAP, SECRET } from "../../kube/kinds.ts";
import { describeObject, type HasMetadata, type ManagedFieldsEntry, type ObjectRef } from "../../kube/objects.ts";
import type { RawTerraform } from "../api/terraform.ts";

export type Data = Map<string, Buffer>;
type Holder = "Secret" | "ConfigMap";

interface DataObject extends HasMetadata {
  data?: Record<string, string>;
  binaryData?: Record<string, string>;
}

export interface Selector {
  kind: Holder;
  name: string;
  namespace?: string | undefined;
  optional?: boolean | undefined;
}

/** The Secrets and ConfigMaps that one spec reads, as they were at one time. */
export interface References {
  /** Changes with the data of any of them. */
  digest: string;
  /** The latest write to any of them was kubectl's. */
  byKubectl: boolean;
  /** An optional one that is missing counts as empty. */
  data(selector: Selector): Data;
  /** The text of every value that came from a Secret. */
  secrets: string[];
}

/** The Secrets and ConfigMaps that `init` and the variables depend on. */
export function inputSelectors({ spec = {} }: RawTerraform): Selector[] {
  const secrets = [
    ...(spec.readInputsFromSecrets ?? []),
    ...(spec.fileMappings ?? []).map(({ secretRef }) => secretRef),
    ...(spec.cliConfigSecretRef ? [spec.cliConfigSecretRef] : []),
  ];
  return [
    ...(spec.varsFrom ?? []),
    ...(spec.backendConfigsFrom ?? []),
    ...secrets.map((secret) => ({ ...secret, kind: "Secret" as const })),
  ];
}

export function refTo({ kind, name, namespace }: Selector, home: string): ObjectRef {
  return { ...(kind === "Secret" ? SECRET : CONFIG_MAP), namespace: namespace || home, name };
}

export async function readReferences(client: KubeClient, home: string, selectors: Selector[]): Promise<References> {
  const read = new Map<string, Data | string>();
  const writes: ManagedFieldsEntry[] = [];
  for (const ref of selectors.map((selector) => refTo(selector, home))) {
    if (read.has(describeObject(ref))) continue;
    const object = await readOrSayWhy(client, ref);
    read.set(describeObject(ref), typeof object === "string" ? object : dataOf(ref, object));
    if (typeof object !== "string") writes.push(...(object.metadata.managedFields ?? []));
  }
  const latest = writes
    .map(({ time = "" }) => time)
    .sort()
    .at(-1);
  const content = [...read].map(([name, data]) => {
    return [name, typeof data === "string" ? null : [...data].map(([key, value]) => [key, value.toString("base64")])];
  });
  return {
    digest: digest(content),
    byKubectl: writes.some(({ time, manager }) => time === latest && manager?.startsWith("kubectl")),
    secrets: [...read].flatMap(([name, data]) =>
      name.startsWith("Secret") && typeof data !== "string" ? [...data.values()].map(String) : [],
    ),
    data(selector) {
      const data = read.get(describeObject(refTo(selector, home))) ?? new Map();
      if (typeof data !== "string") return data;
      if (selector.optional) return new Map();
      throw new UserError(data);
    },
  };
}

/**
 * Gives a message for not found or forbidden. Other errors are thrown even for an optional reference, so that an outage
 * is not mistaken for unset variables.
 */
async function readOrSayWhy(client: KubeClient, ref: ObjectRef): Promise<DataObject | string> {
  try {
    return (await client.get<DataObject>(ref)) ?? `${describeObject(ref)} was not found`;
  } catch (error) {
    if (hasStatus(error, 403)) return error.message;
    throw error;
  }
}

export async function readData(client: KubeClient, ref: ObjectRef): Promise<Data | undefined> {
  const object = await client.get<DataObject>(ref);
  return object && dataOf(ref, object);
}

function dataOf(ref: ObjectRef, object: DataObject): Data {
  const decode = (values: Record<string, string> = {}, encoding: BufferEncoding = "base64"): [string, Buffer][] =>
    Object.entries(values).map(([key, value]) => [key, Buffer.from(value ?? "", encoding)]);
  return new Map([...decode(object.data, ref.kind === "Secret" ? "base64" : "utf8"), ...decode(object.binaryData)]);
}

/** A listed key that is missing is the empty string in a Secret, and is left out of a ConfigMap. */
export function pick(kind: Holder, data: Data, renames: [from: string, to: string][]): [string, string][] {
  if (renames.length === 0) return [...data].map(([key, value]) => [key, value.toString()]);
  return renames
    .filter(([from]) => kind === "Secret" || data.has(from))
    .map(([from, to]) => [to, data.get(from)?.toString() ?? ""]);
}
