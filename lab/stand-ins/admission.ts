import { randomBytes } from "node:crypto";
import { apply, type Cluster, type KubeObject, request } from "../cluster.ts";
import { eventually } from "../eventually.ts";

const GROUP = "admissionregistration.k8s.io/v1beta1";
export const GOLDILOCKS_LABEL = "goldilocks.fairwinds.com/vpa-update-mode";

interface Policy {
  resources: { apiGroups: string[]; resources: string[]; operations: string[] }[];
  /** A CEL expression that gives a JSON patch. */
  patch: string;
  /** Text that an object has only once the policy acts on it. */
  mark: string;
  /** Dry-runs the creation of an object in the namespace `name`. */
  probe(cluster: Cluster, name: string): Promise<unknown>;
}

const WRITES = ["CREATE", "UPDATE"];

/** Stand-ins for Kyverno policies. The API server runs them itself, so the mutation is real. */
const POLICIES = {
  "inject-ndots": {
    resources: [
      { apiGroups: ["apps"], resources: ["deployments", "statefulsets", "daemonsets"], operations: WRITES },
      { apiGroups: ["batch"], resources: ["cronjobs"], operations: WRITES },
      // A Job's pod template is immutable.
      { apiGroups: ["batch"], resources: ["jobs"], operations: ["CREATE"] },
    ],
    patch: `[JSONPatch{
      op: "add",
      path: (request.resource.resource == "cronjobs" ? "/spec/jobTemplate" : "") + "/spec/template/spec/dnsConfig",
      value: {"options": [{"name": "ndots", "value": "2"}]}
    }]`,
    mark: '"dnsConfig"',
    async probe(cluster, name) {
      await apply(cluster, `/api/v1/namespaces/${name}`, "lab", { apiVersion: "v1", kind: "Namespace" });
      const template = { spec: { restartPolicy: "Never", containers: [{ name: "probe", image: "probe" }] } };
      const body = { metadata: { name }, spec: { template } };
      return request(cluster, `/apis/batch/v1/namespaces/${name}/jobs?dryRun=All`, { method: "POST", body });
    },
  },
  "goldilocks-label": {
    resources: [{ apiGroups: [""], resources: ["namespaces"], operations: WRITES }],
    patch: `[JSONPatch{op: "add", path: "/metadata/labels/" + jsonpatch.escapeKey("${GOLDILOCKS_LABEL}"), value: "off"}]`,
    mark: GOLDILOCKS_LABEL,
    probe: (cluster, name) =>
      request(cluster, "/api/v1/namespaces?dryRun=All", { method: "POST", body: { metadata: { name } } }),
  },
} satisfies Record<string, Policy>;

interface Scope {
  /** The only namespaces that it acts on, so that others can share the cluster. They need not exist yet. */
  namespaces: readonly string[];
  /** Leave updates alone, as some real policies do. */
  createOnly?: boolean;
}

/** Switches a policy on, and waits until the API server enforces it. Returns what switches it off again. */
export async function enforcePolicy(
  cluster: Cluster,
  name: keyof typeof POLICIES,
  { namespaces, createOnly = false }: Scope,
): Promise<() => Promise<void>> {
  const policy: Policy = POLICIES[name];
  const id = `${name}-${randomBytes(4).toString("hex")}`;
  const binding = `/apis/${GROUP}/mutatingadmissionpolicybindings/${id}`;
  await apply(cluster, `/apis/${GROUP}/mutatingadmissionpolicies/${name}`, "lab", {
    apiVersion: GROUP,
    kind: "MutatingAdmissionPolicy",
    spec: {
      matchConstraints: { resourceRules: policy.resources.map((rule) => ({ ...rule, apiVersions: ["v1"] })) },
      reinvocationPolicy: "Never",
      mutations: [{ patchType: "JSONPatch", jsonPatch: { expression: policy.patch } }],
    },
  });
  const selected = { key: "kubernetes.io/metadata.name", operator: "In", values: [...namespaces, id] };
  const creates = { apiGroups: ["*"], apiVersions: ["*"], resources: ["*"], operations: ["CREATE"] };
  await apply(cluster, binding, "lab", {
    apiVersion: GROUP,
    kind: "MutatingAdmissionPolicyBinding",
    spec: {
      policyName: name,
      matchResources: {
        namespaceSelector: { matchExpressions: [selected] },
        ...(createOnly && { resourceRules: [creates] }),
      },
    },
  });

  const enforced = async (): Promise<boolean> => JSON.stringify(await policy.probe(cluster, id)).includes(policy.mark);
  await eventually(enforced, { interval: 250 });
  return async () => {
    await request(cluster, binding, { method: "DELETE" });
    await eventually(async () => !(await enforced()), { interval: 250 });
  };
}

/** Sends Deployments and CronJobs through admission again by an empty patch, and returns how many there were. */
export async function readmitWorkloads(cluster: Cluster, namespaces: readonly string[]): Promise<number> {
  let count = 0;
  for (const namespace of namespaces) {
    for (const path of [
      `/apis/apps/v1/namespaces/${namespace}/deployments`,
      `/apis/batch/v1/namespaces/${namespace}/cronjobs`,
    ]) {
      const { items } = await request<{ items: KubeObject[] }>(cluster, path);
      for (const { metadata } of items)
        await request(cluster, `${path}/${metadata.name}`, { method: "PATCH", body: {} });
      count += items.length;
    }
  }
  return count;
}
