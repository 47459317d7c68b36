import { connect } from "../../kube/connect.ts";
import { type Handlers, serveJob } from "../../kube/job/in-pod.ts";
import type { Handler } from "../command.ts";

const HANDLERS: Handlers = {
  stack: async () => (await import("../../runners/job-main.ts")).stackJob,
  terraform: async () => (await import("../../controller/runner/job-main.ts")).terraformJob,
  review: async () => (await import("../../server/pull-requests/worker/in-job.ts")).reviewJob,
};

/** A run that fails is still a Job that has done its work: the exit code says only whether there is a result. */
export const runnerCommand: Handler<object> = async ({ env, trapSignals }, [namespace = "", mailbox = ""]) => {
  const ending = await serveJob({ client: connect(env), namespace, env, signal: trapSignals() }, mailbox, HANDLERS);
  if (ending.kind === "failed") return { json: { error: ending.reason }, text: ending.reason, exit: 1 };
  return { json: {}, text: "" };
};
