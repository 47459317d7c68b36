/** Tells from a backend's settings which state they lead to. */
import { isAbsolute, posix, resolve } from "node:path";
import { digest } from "../../base/digest.ts";
import { is, memberOf, textOf, type Value } from "../../hcl/value.ts";

/** A state as a backend block or a `terraform_remote_state` names it. */
export interface StateReference {
  backend: Value;
  config: Value;
  workspace: Value;
}

export type Backend = Omit<StateReference, "workspace">;

/** What one stack's files say about states. */
export interface StateReferences {
  /** The root module's backend. There are several where the engines, or Terragrunt's conditions, may differ. */
  backends: Backend[];
  reads: StateReference[];
  /** Variables that Terragrunt adds for the engine. */
  variables: Map<string, Value>;
  /** Whether something that cannot be seen may choose the backend or the workspace. */
  obscured: boolean;
}

/** What the engine would fill a backend's settings in from. */
export interface Surroundings {
  /** Where the engine runs. Unknown for Terragrunt, which may run it in a copy. */
  working: string | undefined;
  /** A variable that the stack's settings give. */
  declared(name: string): Value | undefined;
  /** Whether Holdfast's own environment has a variable, which is then the same for every stack. */
  inherits(name: string): boolean;
}

/** The parts that tell a state from all others. `UNKNOWN` in any of them marks what is not known. */
type Locate = (settings: BackendSettings, workspace: string) => string[];

const UNKNOWN = "\0";
const DEFAULT = "default";
const HCP = "app.terraform.io";

const BACKENDS: Record<string, Locate> = {
  local(settings, workspace) {
    if (workspace === DEFAULT) return ["local", settings.file(settings.text("path") || "terraform.tfstate")];
    const directory = settings.text("workspace_dir") || "terraform.tfstate.d";
    return ["local", settings.file(`${directory}/${workspace}/terraform.tfstate`)];
  },
  s3(settings, workspace) {
    const key = settings.required("key");
    const prefix = settings.text("workspace_key_prefix") ?? "env:";
    const endpoint =
      settings.text("endpoints", "s3") ??
      settings.setting("endpoint", "AWS_ENDPOINT_URL_S3", "AWS_S3_ENDPOINT", "AWS_ENDPOINT_URL");
    // A bucket's name is unique across the regions of one partition.
    const [partition = ""] = /^(cn|us-gov)-/.exec(settings.setting("region", "AWS_REGION", "AWS_DEFAULT_REGION")) ?? [];
    const object = workspace === DEFAULT ? key : posix.join(prefix, workspace, key);
    return ["s3", withoutLogin(endpoint), partition, settings.required("bucket"), object];
  },
  gcs(settings, workspace) {
    const variables = ["GOOGLE_BACKEND_STORAGE_CUSTOM_ENDPOINT", "GOOGLE_STORAGE_CUSTOM_ENDPOINT"];
    const object = posix.join("/", settings.text("prefix") ?? "", workspace);
    return ["gcs", settings.setting("storage_custom_endpoint", ...variables), settings.required("bucket"), object];
  },
  azurerm: (settings, workspace) => [
    "azurerm",
    settings.withDefault("environment", "ARM_ENVIRONMENT", "public"),
    settings.required("storage_account_name"),
    settings.required("container_name"),
    settings.required("key") + (workspace === DEFAULT ? "" : `env:${workspace}`),
  ],
  pg: (settings, workspace) => [
    "pg",
    ...databaseOf(settings),
    settings.withDefault("schema_name", "PG_SCHEMA_NAME", "terraform_remote_state"),
    settings.withDefault("table_name", "PG_TABLE_NAME", "states"),
    workspace,
  ],
  kubernetes: (settings, workspace) => [
    "kubernetes",
    ...clusterOf(settings),
    settings.withDefault("namespace", "KUBE_NAMESPACE", DEFAULT),
    `${workspace}-${settings.required("secret_suffix")}`,
  ],
  http: (settings, workspace) => ["http", withoutLogin(settings.setting("address", "TF_HTTP_ADDRESS")), workspace],
  consul: (settings, workspace) => [
    "consul",
    withoutLogin(settings.setting("address", "CONSUL_HTTP_ADDR")),
    settings.text("datacenter") ?? "",
    settings.variable("CONSUL_NAMESPACE"),
    settings.required("path") + (workspace === DEFAULT ? "" : `-env:${workspace}`),
  ],
  remote: (settings, workspace) => [
    "hosted",
    settings.text("hostname") ?? HCP,
    settings.required("organization"),
    settings.text("workspaces", "name") ?? settings.required("workspaces", "prefix") + chosen(workspace),
  ],
  cloud: (settings, workspace) => [
    "hosted",
    settings.withDefault("hostname", "TF_CLOUD_HOSTNAME", HCP),
    settings.setting("organization", "TF_CLOUD_ORGANIZATION"),
    settings.text("workspaces", "name") ?? chosen(workspace),
  ],
};

/**
 * A hash that is equal for two references only if they lead to one state, or `undefined` if any part that decides that
 * is not known. Credentials are no part of it.
 */
export function stateAddress(reference: StateReference, surroundings: Surroundings): string | undefined {
  const { backend, config, workspace } = reference;
  const locate = typeof backend === "string" && Object.hasOwn(BACKENDS, backend) ? BACKENDS[backend] : undefined;
  const name = textIn(workspace) || DEFAULT;
  const parts = name.includes(UNKNOWN) ? undefined : locate?.(new BackendSettings(config, surroundings), name);
  return parts?.every((part) => !part.includes(UNKNOWN)) ? addressOf(parts) : undefined;
}

/** The `stateAddress` of the state in a file, which is given by its absolute path. */
export function localStateAddress(file: string): string {
  return addressOf(["local", file]);
}

function addressOf(parts: string[]): string {
  return digest(parts).slice(0, 32);
}

/** Reads settings as text, with `UNKNOWN` for what is not known. */
class BackendSettings {
  readonly #config: Value;
  readonly #surroundings: Surroundings;

  constructor(config: Value, surroundings: Surroundings) {
    this.#config = config;
    this.#surroundings = surroundings;
  }

  /** `undefined` if it is not set. A nested block may be written as an object, or as a list of one. */
  text(...path: string[]): string | undefined {
    let value = this.#config;
    for (const name of path) {
      const owner = is(value, "list") && value.items.length === 1 ? (value.items[0] ?? null) : value;
      if (owner === null || (is(owner, "object") && !owner.entries.has(name))) return undefined;
      value = memberOf(owner, name);
    }
    return is(value, "list") ? value.items.map(textIn).join(":") : textIn(value);
  }

  required(...path: string[]): string {
    return this.text(...path) || UNKNOWN;
  }

  /** Empty if the stack leaves it to Holdfast's own environment, which all stacks share. */
  variable(...names: string[]): string {
    return names.map((name) => textIn(this.#surroundings.declared(name) ?? null)).find(Boolean) ?? "";
  }

  setting(name: string, ...variables: string[]): string {
    return this.text(name) || this.variable(...variables);
  }

  withDefault(name: string, variable: string, fallback: string): string {
    return this.setting(name, variable) || (this.#surroundings.inherits(variable) ? "" : fallback);
  }

  file(path: string): string {
    const { working } = this.#surroundings;
    if (path.includes(UNKNOWN)) return UNKNOWN;
    if (isAbsolute(path) || path.startsWith("~")) return posix.normalize(path);
    return working === undefined ? UNKNOWN : resolve(working, path);
  }
}

function textIn(value: Value): string | undefined {
  const text = value === null ? undefined : textOf(value);
  return typeof text === "object" ? text.pieces.join(UNKNOWN) : text;
}

/** Where a prefix or tags pick the workspaces, there is no default one. */
function chosen(workspace: string): string {
  return workspace === DEFAULT ? UNKNOWN : workspace;
}

function withoutLogin(url: string): string {
  return url.replace(/(?<=:\/\/)[^/]*@/, "").replace(/\/$/, "");
}

/** Two users reach the same state, unless the database goes by the user's name. */
function databaseOf(settings: BackendSettings): string[] {
  const text = settings.setting("conn_str", "PG_CONN_STR");
  const url = /^postgres(?:ql)?:\/\/(?:([^/:]*)(?::[^/]*)?@)?([^/?]*)\/?([^?]*)\??(.*)$/s.exec(text);
  const [, user, server = "", dbname, query = ""] = url ?? [];
  const [, host, port] = /^(.*?)(?::(\d+))?$/s.exec(server) ?? [];
  const words = url ? query.split("&") : (text.match(/(?:'[^']*'|\S+?\s*=\s*|\S)+/g) ?? []);
  const pairs = words
    .filter(Boolean)
    .map((word) => /^(\w+)\s*=\s*'?(.*?)'?$/s.exec(word)?.slice(1) ?? [UNKNOWN, UNKNOWN]);
  const given: Record<string, string | undefined> = { user, host, port, dbname, ...Object.fromEntries(pairs) };
  return [
    given[UNKNOWN] ?? "",
    given.host || settings.variable("PGHOST"),
    given.port || settings.variable("PGPORT"),
    given.service || settings.variable("PGSERVICE"),
    given.dbname || settings.variable("PGDATABASE") || given.user || settings.variable("PGUSER"),
  ];
}

function clusterOf(settings: BackendSettings): string[] {
  const kubeconfigs =
    settings.setting("config_path", "KUBE_CONFIG_PATH") || settings.setting("config_paths", "KUBE_CONFIG_PATHS");
  return [
    (kubeconfigs || settings.variable("KUBECONFIG")).replace(/[^:]+/g, (path) => settings.file(path)),
    withoutLogin(settings.setting("host", "KUBE_HOST")),
    settings.setting("config_context", "KUBE_CTX"),
    settings.setting("config_context_cluster", "KUBE_CTX_CLUSTER"),
    settings.setting("in_cluster_config", "KUBE_IN_CLUSTER_CONFIG").replace("false", ""),
  ];
}
