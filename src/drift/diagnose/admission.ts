import type { KubeClient } from "../../kube/client.ts";
import { hasStatus } from "../../kube/errors.ts";
import { NAMESPACE } from "../../kube/kinds.ts";
import { groupOf, type HasMetadata } from "../../kube/objects.ts";
import type { Operation, Subject } from "./dry-run.ts";

const GROUP = "admissionregistration.k8s.io";

interface Selector {
  matchLabels?: Record<string, string>;
  matchExpressions?: { key: string; operator: string; values?: string[] }[];
}

interface Rule {
  apiGroups?: string[];
  resources?: string[];
  resourceNames?: string[];
  operations?: string[];
  scope?: string;
}

interface Match {
  namespaceSelector?: Selector;
  objectSelector?: Selector;
  resourceRules?: Rule[];
  excludeResourceRules?: Rule[];
}

/** Everything in a cluster that may mutate an object on its way in. */
export interface Mutators {
  configurations: (HasMetadata & { webhooks?: (Match & { rules?: Rule[] })[] })[];
  policies: (HasMetadata & { spec: { matchConstraints?: Match; mutations?: unknown; variables?: unknown } })[];
  bindings: { spec: { policyName: string; matchResources?: Match } }[];
}

/** A request as admission sees it. */
export interface AdmissionRequest {
  operation: Operation;
  group: string;
  resource: string;
  name: string;
  namespaced: boolean;
  labels: Record<string, string>;
  /** Absent outside a namespace, where namespace selectors do not apply. */
  namespaceLabels: Record<string, string> | undefined;
}

export interface Suspects {
  kind: "policy" | "webhook";
  names: string[];
}

export async function readMutators(client: KubeClient, signal: AbortSignal | undefined): Promise<Mutators> {
  async function list<T>(kind: string, plural: string, versions = ["v1", "v1beta1", "v1alpha1"]): Promise<T[]> {
    for (const version of versions) {
      try {
        return (await client.list<T>({ apiVersion: `${GROUP}/${version}`, kind, plural }, { signal })).items;
      } catch (error) {
        if (!hasStatus(error, 404)) throw error;
      }
    }
    return [];
  }
  return {
    configurations: await list("MutatingWebhookConfiguration", "mutatingwebhookconfigurations", ["v1"]),
    policies: await list("MutatingAdmissionPolicy", "mutatingadmissionpolicies"),
    bindings: await list("MutatingAdmissionPolicyBinding", "mutatingadmissionpolicybindings"),
  };
}

export async function admissionRequestFor(
  { client, object, live, signal }: Subject,
  operation: Operation,
): Promise<AdmissionRequest> {
  const { name: resource, namespaced } = await client.discover(object);
  const { namespace, labels = {} } = live.metadata;
  const home = namespace
    ? await client.get({ ...NAMESPACE, name: namespace }, { metadataOnly: true, signal })
    : undefined;
  const namespaceLabels = resource === "namespaces" ? labels : home?.metadata.labels;
  return { operation, group: groupOf(object), resource, name: object.name, namespaced, labels, namespaceLabels };
}

/**
 * The policies or webhook configurations that probably mutated a field. Of those that match the request, it prefers
 * policies whose code mentions `word` (the field's name), then webhooks, whose code cannot be read, then other
 * policies.
 */
export function suspectsAmong(mutators: Mutators, request: AdmissionRequest, word: string): Suspects | undefined {
  const policies = mutators.policies.filter(
    ({ metadata, spec }) =>
      matches(spec.matchConstraints, request) &&
      mutators.bindings.some(({ spec }) => spec.policyName === metadata.name && matches(spec.matchResources, request)),
  );
  const mention = new RegExp(`(?<!\\w)${word.replace(/[^\w\s]/g, "\\$&")}(?!\\w)`);
  const mentioning = policies.filter(({ spec }) =>
    mention.test(JSON.stringify([spec.mutations, spec.variables]).replaceAll("~1", "/").replaceAll("\\n", " ")),
  );
  const configurations = mutators.configurations.filter(({ webhooks = [] }) =>
    webhooks.some((webhook) => webhook.rules?.length && matches({ ...webhook, resourceRules: webhook.rules }, request)),
  );
  const named = (kind: Suspects["kind"], found: HasMetadata[]): Suspects | undefined =>
    found.length > 0 ? { kind, names: found.map(({ metadata }) => metadata.name).sort() } : undefined;
  return named("policy", mentioning) ?? named("webhook", configurations) ?? named("policy", policies);
}

function matches(match: Match | undefined, request: AdmissionRequest): boolean {
  const { namespaceSelector, objectSelector, resourceRules = [], excludeResourceRules = [] } = match ?? {};
  return (
    (resourceRules.length === 0 || resourceRules.some((rule) => covers(rule, request))) &&
    !excludeResourceRules.some((rule) => covers(rule, request)) &&
    selects(objectSelector, request.labels) &&
    (request.namespaceLabels === undefined || selects(namespaceSelector, request.namespaceLabels))
  );
}

/** Versions are not compared: by default the server converts a request to the version that a rule names. */
function covers(rule: Rule, { operation, group, resource, name, namespaced }: AdmissionRequest): boolean {
  const has = (list: string[] = [], ...values: string[]): boolean => ["*", ...values].some((one) => list.includes(one));
  return (
    has(rule.operations, operation) &&
    has(rule.apiGroups, group) &&
    has(rule.resources, resource, `${resource}/*`, "*/*") &&
    (!rule.resourceNames?.length || rule.resourceNames.includes(name)) &&
    rule.scope !== (namespaced ? "Cluster" : "Namespaced")
  );
}

function selects({ matchLabels = {}, matchExpressions = [] }: Selector = {}, labels: Record<string, string>): boolean {
  return (
    Object.entries(matchLabels).every(([key, value]) => labels[key] === value) &&
    matchExpressions.every(({ key, operator, values = [] }) => {
      const value = labels[key];
      const holds =
        value !== undefined && (operator.endsWith("Exist") || operator === "Exists" || values.includes(value));
      return operator === "In" || operator === "Exists" ? holds : !holds;
    })
  );
}
