import type { Access } from "../../../kube/access-review.ts";
import type { JobHandler } from "../../../kube/job/in-pod.ts";
import { refuseAccess } from "../isolation/rights.ts";
import type { Order } from "./messages.ts";
import { carryOut } from "./work.ts";

export interface ReviewPayload {
  order: Order;
  variables: NodeJS.ProcessEnv;
  /** What the pod's account must not be allowed. Only the pod can ask that with no further rights. */
  forbidden: Access[];
}

export const reviewJob: JobHandler<object> = async ({ payload, files, client, directory, env, signal }) => {
  const { order, variables, forbidden } = payload as ReviewPayload;
  await refuseAccess(client, forbidden, "the plans' service account");
  return carryOut(order, files ?? Buffer.alloc(0), { directory, env: { ...env, ...variables }, signal });
};
