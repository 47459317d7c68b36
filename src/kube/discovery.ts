import type { KubeClient } from "./client.ts";
import { KubeError } from "./errors.ts";
import { groupOf } from "./objects.ts";

export interface ServedKind {
  apiVersion: string;
  group: string;
  kind: string;
  plural: string;
  namespaced: boolean;
  verbs: string[];
}

/** All that an API server serves. */
export interface Served {
  apiVersions: string[];
  /** Without subresources. Within a group, the preferred version comes first. */
  kinds: ServedKind[];
  /** The API versions that did not say what they serve, as when an aggregated server is down. */
  silent: { apiVersion: string; reason: string }[];
}

interface Groups {
  groups?: { versions: { groupVersion: string }[] }[];
}

interface Resources {
  resources?: { name: string; kind: string; namespaced: boolean; verbs?: string[] }[];
}

export async function servedBy(client: KubeClient, signal?: AbortSignal): Promise<Served> {
  const { groups = [] } = await client.request<Groups>({ path: "/apis", signal });
  const apiVersions = ["v1", ...groups.flatMap(({ versions }) => versions.map(({ groupVersion }) => groupVersion))];
  const silent: Served["silent"] = [];
  const answers = apiVersions.map((apiVersion) =>
    kindsIn(client, apiVersion, signal).catch((error: unknown) => {
      if (!(error instanceof KubeError)) throw error;
      silent.push({ apiVersion, reason: error.message });
      return [];
    }),
  );
  const kinds = (await Promise.all(answers)).flat();
  return { apiVersions, kinds, silent: silent.sort((a, b) => (a.apiVersion < b.apiVersion ? -1 : 1)) };
}

async function kindsIn(client: KubeClient, apiVersion: string, signal?: AbortSignal): Promise<ServedKind[]> {
  const path = apiVersion === "v1" ? "/api/v1" : `/apis/${apiVersion}`;
  const { resources = [] } = await client.request<Resources>({ path, signal });
  const api = { apiVersion, group: groupOf({ apiVersion }) };
  return resources
    .filter(({ name }) => !name.includes("/"))
    .map(({ name, kind, namespaced, verbs }) => ({ ...api, kind, plural: name, namespaced, verbs: verbs ?? [] }));
}
