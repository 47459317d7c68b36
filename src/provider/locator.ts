/** Where one plan's providers send each resource: to which cluster, or to which other server. */
import { digest } from "../base/digest.ts";
import { unlessBug } from "../base/errors.ts";
import type { Plan, ProviderConfig } from "../engine/formats/plan.ts";
import type { KubeClient } from "../kube/client.ts";
import { hasStatus } from "../kube/errors.ts";
import { NAMESPACE } from "../kube/kinds.ts";
import type { ClusterId, Managed } from "../ledger/inventory.ts";
import { Clusters, type PlanSite } from "./clusters.ts";
import { isInCluster } from "./managed.ts";
import { providerArguments } from "./provider-block.ts";

/** The arguments by which providers name their server, and those that name a tenant on it. */
const SERVER = ["address", "host", "endpoint", "url", "base_url", "server"];
const TENANT = ["namespace", "port", "database", "organization", "owner"];

type Resource = Pick<Managed, "address" | "type">;

export interface Located {
  client: KubeClient;
  id: ClusterId;
  /** The provider's arguments that lead there, if all are known. They may hold secrets. */
  given: Record<string, unknown> | undefined;
}

/** What it cannot tell is `undefined`, and never a guess. */
export class Locator {
  readonly #plan: Plan;
  readonly #site: PlanSite;
  readonly #clusters: Clusters;
  readonly #ids = new Map<KubeClient, Promise<ClusterId>>();
  readonly #scopes = new Map<ProviderConfig, string | undefined>();

  constructor(plan: Plan, site: PlanSite) {
    this.#plan = plan;
    this.#site = site;
    this.#clusters = new Clusters(plan, site);
  }

  async clusterOf(resource: Resource): Promise<Located | undefined> {
    try {
      const { client, given } = await this.#clusters.of({ ...resource, mode: "managed" });
      const id = this.#ids.get(client) ?? identify(client, this.#site.signal);
      this.#ids.set(client, id);
      return { client, given, id: await id };
    } catch (error) {
      return unlessBug(error);
    }
  }

  async locate(managed: Managed): Promise<Managed> {
    if (isInCluster(managed.type)) {
      const located = await this.clusterOf(managed);
      const object = located && (await withImpliedNamespace(managed, located.client, this.#site.signal));
      return { ...managed, ...(object && { object }), cluster: located?.id };
    }
    const config = this.#clusters.configOf({ ...managed, mode: "managed" });
    if (config && !this.#scopes.has(config)) this.#scopes.set(config, this.#scopeOf(config));
    return { ...managed, scope: config && this.#scopes.get(config) };
  }

  #scopeOf(config: ProviderConfig): string | undefined {
    const { env } = this.#site;
    const { known, unknown } = providerArguments(config, false, { plan: this.#plan, root: this.#clusters.root, env });
    if (unknown.some((name) => SERVER.includes(name) || TENANT.includes(name))) return undefined;
    const given =
      config.name === "vault" ? { address: env.VAULT_ADDR, namespace: env.VAULT_NAMESPACE, ...known } : known;
    // An address can have a password in it.
    const valuesOf = (names: string[]): string[] =>
      names.map((name) =>
        String(given[name] ?? "")
          .replace(/\/\/[^/]*@/, "//")
          .replace(/\/$/, ""),
      );
    const server = valuesOf(SERVER).filter(Boolean);
    return server.length > 0 ? digest([server, valuesOf(TENANT)]).slice(0, 12) : undefined;
  }
}

/** `kubectl_manifest` puts an object with no namespace into `default`, if its kind has namespaces. */
async function withImpliedNamespace(
  { type, object }: Managed,
  client: KubeClient,
  signal: AbortSignal | undefined,
): Promise<Managed["object"]> {
  if (type !== "kubectl_manifest" || !object || object.namespace) return object;
  const served = await client.discover(object, { signal }).catch(unlessBug);
  return served?.namespaced ? { ...object, namespace: "default" } : object;
}

/** Without the right to read `kube-system`, a cluster is known by its address alone. */
export async function identify(client: KubeClient, signal: AbortSignal | undefined): Promise<ClusterId> {
  const namespace = { ...NAMESPACE, name: "kube-system" };
  const found = await client.get(namespace, { metadataOnly: true, signal }).catch((error: unknown) => {
    if (!hasStatus(error, 403)) throw error;
  });
  return { server: client.server, uid: found?.metadata.uid };
}
