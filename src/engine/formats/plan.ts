/** The parts of `show -json PLAN` that Holdfast reads, under the engine's own names. Values are not masked. */
export interface Plan {
  resource_changes?: ResourceChange[];
  /** What the refresh found to differ from the stored state. */
  resource_drift?: ResourceChange[];
  /** The `action` blocks that the apply will run, in Terraform 1.14 or later. */
  action_invocations?: ActionInvocation[];
  output_changes?: Record<string, Change>;
  prior_state?: { values?: { root_module?: ValuesModule } };
  variables?: Record<string, { value: unknown }>;
  configuration?: { provider_config?: Record<string, ProviderConfig>; root_module?: ConfigModule };
  /** Holdfast's own. Present in the plan of a part of a stack: the resources in the state that it has not looked at. */
  leftOut?: string[];
}

export interface ResourceChange {
  address: string;
  previous_address?: string;
  module_address?: string;
  mode: "managed" | "data";
  type: string;
  name: string;
  index?: string | number;
  deposed?: string;
  provider_name: string;
  action_reason?: string;
  change: Change;
}

export interface Change {
  actions: ("no-op" | "create" | "read" | "update" | "delete" | "forget")[];
  before?: unknown;
  after?: unknown;
  /** Each of these three has the shape of its value, with `true` at the places that it marks. */
  after_unknown?: unknown;
  before_sensitive?: unknown;
  after_sensitive?: unknown;
  replace_paths?: (string | number)[][];
  importing?: { id?: string };
}

export interface ActionInvocation {
  address: string;
  type: string;
  name: string;
  provider_name: string;
  config_values?: unknown;
  config_sensitive?: unknown;
  config_unknown?: unknown;
  lifecycle_action_trigger?: { triggering_resource_address?: string; action_trigger_event?: string };
}

export interface ValuesModule {
  address?: string;
  resources?: ValuesResource[];
  child_modules?: ValuesModule[];
}

export interface ValuesResource {
  address: string;
  mode: "managed" | "data";
  type: string;
  name: string;
  provider_name: string;
  values?: Record<string, unknown>;
  sensitive_values?: unknown;
}

export interface ProviderConfig {
  name: string;
  full_name?: string;
  alias?: string;
  module_address?: string;
  expressions?: Record<string, unknown>;
}

export interface ConfigModule {
  resources?: (ConfigBlock & { address: string; provider_config_key?: string })[];
  module_calls?: Record<string, ConfigBlock & { source?: string; module?: ConfigModule }>;
  variables?: Record<string, { sensitive?: boolean }>;
  outputs?: Record<string, { expression?: unknown; depends_on?: string[] }>;
}

/** A resource, a data source or a module call. */
export interface ConfigBlock {
  expressions?: Record<string, unknown>;
  count_expression?: unknown;
  for_each_expression?: unknown;
  depends_on?: string[];
  provisioners?: unknown[];
}

export type Action = "create" | "update" | "replace" | "delete" | "import" | "move" | "forget" | "invoke";

/** The main thing that applying the plan does to a managed resource, or `undefined` if nothing. */
export function actionOf({ mode, change, previous_address }: ResourceChange): Action | undefined {
  if (mode !== "managed") return undefined;
  const { actions } = change;
  if (actions.includes("delete")) return actions.includes("create") ? "replace" : "delete";
  if (actions.includes("create")) return "create";
  if (actions.includes("update")) return "update";
  if (actions.includes("forget")) return "forget";
  if (change.importing) return "import";
  return previous_address === undefined ? undefined : "move";
}

/** All that applying the plan does to a managed resource, in order: it may be imported or moved first, or forgotten. */
export function actionsOf(resource: ResourceChange): Action[] {
  const main = actionOf(resource);
  if (main === undefined) return [];
  const { change, previous_address } = resource;
  const first: (Action | false)[] = [
    previous_address !== undefined && "move",
    change.importing !== undefined && "import",
    change.actions.includes("forget") && "forget",
  ];
  return [...first.filter((action): action is Action => action !== false && action !== main), main];
}

/** The plan as if its refresh had left just these. */
export function withPriorResources(plan: Plan, resources: ValuesResource[]): Plan {
  return { ...plan, prior_state: { values: { root_module: { resources } } } };
}

/** Every resource and data source as the refresh left it, in all modules. */
export function priorResources(plan: Plan): ValuesResource[] {
  const within = (module: ValuesModule): ValuesResource[] => [
    ...(module.resources ?? []),
    ...(module.child_modules ?? []).flatMap(within),
  ];
  return within(plan.prior_state?.values?.root_module ?? {});
}
