/** Tells what Kubernetes and its controllers make by themselves from what somebody put into a cluster. */
import type { Listed } from "./list-everything.ts";
import { type Kind, qualifiedKind } from "./objects.ts";

const GENERATED_KINDS = new Set([
  "Event",
  "Event.events.k8s.io",
  "Endpoints",
  "EndpointSlice.discovery.k8s.io",
  "Lease.coordination.k8s.io",
  "Node",
  "CSINode.storage.k8s.io",
  "CSIStorageCapacity.storage.k8s.io",
  "VolumeAttachment.storage.k8s.io",
  "CertificateSigningRequest.certificates.k8s.io",
  "IPAddress.networking.k8s.io",
  "ResourceSlice.resource.k8s.io",
]);

const SYSTEM_NAMESPACES = new Set(["kube-system", "kube-public", "kube-node-lease"]);
const SYSTEM_MANAGER =
  /^(kube-(apiserver|controller-manager|scheduler)|kubelet|kubeadm|k3s|api-priority-and-fairness.*)$/;

/** Over `Kind namespace/name`. */
const WELL_KNOWN = [
  /^Namespace \/(default|kube-system|kube-public|kube-node-lease)$/,
  /^ServiceAccount .*\/default$/,
  /^ConfigMap .*\/kube-root-ca\.crt$/,
  /^Service default\/kubernetes$/,
  /^Secret kube-system\/bootstrap-token-/,
  /^PriorityClass \/system-/,
  /^(Cluster)?Role(Binding)? (kube-system|kube-public)?\/(system|kubeadm):/,
];

/** Labels and annotations. */
const MARKS = [
  "kubernetes.io/bootstrapping",
  "kube-aggregator.kubernetes.io/automanaged",
  "addonmanager.kubernetes.io/mode",
  "pv.kubernetes.io/provisioned-by",
];

export function isGeneratedKind(kind: Kind): boolean {
  return GENERATED_KINDS.has(qualifiedKind(kind));
}

export function isMadeByCluster({ kind, metadata }: Listed): boolean {
  const { namespace = "", name, labels = {}, annotations = {}, ownerReferences = [], managedFields = [] } = metadata;
  if (ownerReferences.length > 0 || MARKS.some((mark) => mark in labels || mark in annotations)) return true;
  if (WELL_KNOWN.some((pattern) => pattern.test(`${kind} ${namespace}/${name}`))) return true;
  const managers = managedFields.filter(({ subresource }) => !subresource).map(({ manager = "" }) => manager);
  // An object with nothing but a name has no field manager, as is so for the controllers' service accounts.
  if (managers.length === 0) return SYSTEM_NAMESPACES.has(namespace);
  return managers.every((manager) => SYSTEM_MANAGER.test(manager));
}
