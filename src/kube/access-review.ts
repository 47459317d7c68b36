import type { KubeClient } from "./client.ts";

const DEADLINE_MS = 10_000;

/** As the arguments of `kubectl auth can-i`. */
export interface Access {
  verb: string;
  group?: string;
  resource: string;
  subresource?: string;
  namespace: string;
}

/** Asks the API server whether the client's own user may do this. */
export async function isAllowed(client: KubeClient, resourceAttributes: Access): Promise<boolean> {
  const { status } = await client.request<{ status: { allowed: boolean } }>({
    method: "POST",
    path: "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews",
    body: { spec: { resourceAttributes } },
    deadline: DEADLINE_MS,
  });
  return status.allowed;
}

export function describeAccess({ verb, resource, subresource, namespace }: Access): string {
  return `${verb} ${resource}${subresource ? `/${subresource}` : ""} in ${namespace}`;
}
