import type { KubeClient } from "../client.ts";
import { MANAGED_BY_HOLDFAST } from "../names.ts";
import { type JobShape, jobRef } from "./manifest.ts";

const RBAC = "rbac.authorization.k8s.io";

/**
 * Lets a Job's account read these Secrets and write its status Secret. The Role is the key's, so that the rights of
 * one Job replace those of the one before.
 */
export async function grantOwnSecrets(
  client: KubeClient,
  job: JobShape,
  { status, others }: { status: string; others: string[] },
): Promise<void> {
  const { namespace, name } = jobRef(job);
  const apply = (kind: string, fields: object): Promise<unknown> => {
    const type = { apiVersion: `${RBAC}/v1`, kind };
    const body = { ...type, metadata: { namespace, name, labels: MANAGED_BY_HOLDFAST }, ...fields };
    return client.patch({ ...type, plural: `${kind.toLowerCase()}s`, namespace, name }, "apply", body, { force: true });
  };
  const secrets = { apiGroups: [""], resources: ["secrets"] };
  await apply("Role", {
    rules: [
      { ...secrets, verbs: ["get"], resourceNames: [status, ...others] },
      { ...secrets, verbs: ["patch"], resourceNames: [status] },
    ],
  });
  await apply("RoleBinding", {
    roleRef: { apiGroup: RBAC, kind: "Role", name },
    subjects: [{ kind: "ServiceAccount", namespace, name: job.pod.serviceAccount }],
  });
}
