import { UserError } from "../base/errors.ts";
import { type ConfigModule, type Plan, type ProviderConfig, priorResources } from "../engine/formats/plan.ts";
import type { Block } from "../hcl/ast.ts";
import type { KubeClient } from "../kube/client.ts";
import type { ClientPool } from "../kube/client-pool.ts";
import { KubeError } from "../kube/errors.ts";
import { callsOf, type Module, rootModule, withoutKeys } from "./configuration.ts";
import { bearsOnConnection, prefersInheritedPaths, providerConnection, type Rules } from "./connection.ts";
import { identityOf } from "./identity.ts";
import { instancesOf, type ProviderArguments, providerArguments } from "./provider-block.ts";
import { textAt } from "./values.ts";

const MOST_TRIES = 3;

/** Where a plan was made. */
export interface PlanSite {
  /** The stack's directory, absolute. */
  directory: string;
  /** The engine's environment. */
  env: NodeJS.ProcessEnv;
  /** The engine may have had other variables for its cluster, so only a `host` or a uid tells which that is. */
  unseen?: boolean;
  /** Whoever gives it closes it. */
  pool: ClientPool;
  signal?: AbortSignal | undefined;
}

export interface Cluster extends Rules {
  client: KubeClient;
  /** The provider's arguments that bear on the connection, if all are known. They may hold secrets. */
  given: Record<string, unknown> | undefined;
}

interface Resource {
  address: string;
  mode: "managed" | "data";
  type: string;
}

/** Finds the cluster that each resource of one plan is sent to. It never guesses. */
export class Clusters {
  /** The files that the arguments of providers have been read from so far. */
  readonly filesRead = new Set<string>();
  readonly #plan: Plan;
  readonly #site: PlanSite;
  readonly #found = new Map<ProviderConfig, Promise<Cluster>>();
  readonly #implied = new Map<string, ProviderConfig>();
  #root: Module | undefined;

  constructor(plan: Plan, site: PlanSite) {
    this.#plan = plan;
    this.#site = site;
  }

  /** The stack's source, as the engine read it. */
  get root(): Module {
    this.#root ??= rootModule(this.#site.directory, this.#site.env.HOLDFAST_DEPLOYMENT);
    return this.#root;
  }

  /** Throws a `UserError` that says why, where the cluster cannot be known. */
  async of(resource: Resource): Promise<Cluster> {
    const config = this.configOf(resource);
    if (config === undefined) throw new UserError(`the plan does not say which provider ${resource.address} uses`);
    const found = this.#found.get(config) ?? this.#find(config, resource.type);
    this.#found.set(config, found);
    return found;
  }

  /** All arguments of a resource's provider block that can be worked out. They may hold secrets. */
  argumentsOf(resource: Resource): Record<string, unknown> {
    return this.providerOf(resource)?.known ?? {};
  }

  providerOf(resource: Resource): ProviderArguments | undefined {
    const config = this.configOf(resource);
    return config && providerArguments(config, false, this.#surroundings);
  }

  instancesOf(module: Module, block: Block): ProviderArguments[] | undefined {
    return instancesOf(module, block, this.#surroundings);
  }

  /** Whether the stack has a provider of this type. */
  uses(name: string): boolean {
    return Object.values(this.#plan.configuration?.provider_config ?? {}).some((config) => isOfType(config, name));
  }

  /** The provider block that a resource uses, where the plan tells. */
  configOf({ address, mode, type }: Resource): ProviderConfig | undefined {
    const { provider_config: configs = {}, root_module } = this.#plan.configuration ?? {};
    const parts = withoutKeys(address).split(".");
    const local = parts.splice(mode === "data" ? -3 : -2).join(".");
    const module = callsOf(parts.join(".")).reduce<ConfigModule | undefined>(
      (parent, call) => parent?.module_calls?.[call]?.module,
      root_module,
    );
    const key = module?.resources?.find((candidate) => candidate.address === local)?.provider_config_key;
    if (key !== undefined && configs[key]) return configs[key];
    // The resource has left the configuration, or its provider is implied and has no block.
    const [name = ""] = type.split("_");
    const candidates = Object.values(configs).filter((config) => isOfType(config, name));
    if (candidates.length > 0) return candidates.length === 1 ? candidates[0] : undefined;
    if (!this.#implied.has(name)) this.#implied.set(name, { name });
    return this.#implied.get(name);
  }

  get #surroundings(): Parameters<typeof providerArguments>[2] {
    return { plan: this.#plan, root: this.root, env: this.#site.env, filesRead: this.filesRead };
  }

  async #find(config: ProviderConfig, type: string): Promise<Cluster> {
    const { env, unseen } = this.#site;
    const isHelm = type.startsWith("helm_");
    const written = providerArguments(config, isHelm, this.#surroundings);
    const rules: Rules = {
      helm: isHelm && prefersInheritedPaths(this.root.directory),
      kubectl: type.startsWith("kubectl_") || undefined,
    };
    let doubt: string;
    try {
      const given = connectionArguments(written);
      const client = this.#site.pool.clientFor(
        providerConnection(given, { ...rules, directory: this.root.directory, env }),
        env,
      );
      // Verify even a fully known connection: a wrapper script can give the engine variables that we do not see.
      const isThere = await this.#hasOurObjects(client, config);
      if (isThere ?? (!unseen || Boolean(given.host))) return { client, ...rules, given };
      doubt =
        isThere === false
          ? `the objects in its state are not at ${client.server}`
          : "its `env_vars` cannot be seen behind a wrapper of the engine";
    } catch (error) {
      if (!(error instanceof UserError) || error instanceof KubeError) throw error;
      doubt = error.message;
    }
    const client = this.#site.pool.ambient(env);
    const named = textAt(written.known, "host")?.replace(/\/+$/, "") === client?.server;
    if (client && ((await this.#hasOurObjects(client, config)) ?? named)) return { client, ...rules, given: undefined };
    const name = [config.name, config.alias ?? []].flat().join(".");
    throw new UserError(`cannot tell which cluster provider ${name} reaches: ${doubt}`, {
      hint: "point KUBECONFIG at that cluster",
    });
  }

  /** Whether the cluster has an object with a uid from this provider's state. `undefined` if the state has no uid. */
  async #hasOurObjects(client: KubeClient, config: ProviderConfig): Promise<boolean | undefined> {
    let tries = 0;
    for (const resource of priorResources(this.#plan)) {
      // A plan of a part may not have read it again.
      if (resource.mode === "data" && this.#plan.leftOut) continue;
      const uid = textAt(resource.values, "metadata", 0, "uid") ?? textAt(resource.values, "live_uid");
      const object = identityOf(resource.type, resource.values)?.object;
      if (!uid || !object || this.configOf(resource) !== config) continue;
      const found = await client.get(object, { metadataOnly: true, signal: this.#site.signal });
      if (found?.metadata.uid === uid) return true;
      // One object may have been deleted since the plan.
      if (++tries === MOST_TRIES) break;
    }
    return tries === 0 ? undefined : false;
  }
}

function isOfType(config: ProviderConfig, name: string): boolean {
  return (config.full_name ?? `/${config.name}`).endsWith(`/${name}`);
}

function connectionArguments({ known, unknown }: ProviderArguments): Record<string, unknown> {
  const open = unknown.filter(bearsOnConnection);
  if (open.length > 0) throw new UserError(`only the engine can work out its ${open.join(", ")}`);
  return Object.fromEntries(Object.entries(known).filter(([name]) => bearsOnConnection(name)));
}
