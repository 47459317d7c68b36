/** Runs the worker as a Kubernetes Job, under an account and in a namespace that have nothing of the daemon's. */
import { UserError } from "../../../base/errors.ts";
import { pause } from "../../../base/pause.ts";
import { describeAccess, isAllowed } from "../../../kube/access-review.ts";
import { MAX_CHUNKED_BYTES } from "../../../kube/chunked-secret.ts";
import type { KubeClient } from "../../../kube/client.ts";
import { connect } from "../../../kube/connect.ts";
import { hasLivePodLabelled } from "../../../kube/job/pods.ts";
import { JobPool, type JobRequest } from "../../../kube/job/pool.ts";
import { jobImage } from "../../../runners/job.ts";
import { WIND_DOWN_MS } from "../failures.ts";
import type { ReviewPayload } from "../worker/in-job.ts";
import type { Order } from "../worker/messages.ts";
import type { Host, Isolation, Watch } from "./isolation.ts";
import { type JobOptions, PLAN_VARIABLE } from "./options.ts";
import { forbiddenAccess } from "./rights.ts";

/** On the Jobs and pods of one daemon's plans. */
const PLANS_LABEL = "holdfast.dev/plans";
/** A plan has no state to save. */
const GRACE_MS = 5000;
const POLL_MS = 250;

export function inJobs(options: JobOptions, host: Host): Isolation {
  const { namespace, serviceAccount, env } = options;
  const withClient = async <Result>(work: (client: KubeClient) => Promise<Result>): Promise<Result> => {
    const client = connect(host.env, { context: host.settings.ledger.kubernetes?.context });
    return work(client).finally(() => client.close());
  };
  return {
    description: `pull requests are planned in Jobs, as ${namespace}/${serviceAccount}`,
    maxBytes: MAX_CHUNKED_BYTES,
    credentialsAdvice:
      `Let the service account \`${namespace}/${serviceAccount}\` read what the stacks read (in the chart, ` +
      `\`serve.plans.readNamespaces\`). Give the daemon \`${PLAN_VARIABLE}NAME=VALUE\` for a variable, or ` +
      "`--plan-files PATH` for an untracked file of its clone.",
    // The pod's template may take any variable from a Secret.
    provides: (variable) => variable in env || mayProvide(options, variable),
    reads: () => false,
    check: () => withClient((client) => check(client, options, host)),
    run: (order, archive, watch) => withClient((client) => run(client, jobFor(order, archive, options, host), watch)),
  };
}

function mayProvide({ template }: JobOptions, variable: string): boolean {
  const { env = [], envFrom = [] } = (template?.spec ?? {}) as { env?: { name: string }[]; envFrom?: unknown[] };
  return envFrom.length > 0 || env.some(({ name }) => name === variable);
}

async function check(client: KubeClient, { namespace }: JobOptions, host: Host): Promise<void> {
  jobImage(host.settings, host.env);
  if (forbiddenAccess(host).some((access) => access.namespace === namespace)) {
    throw new UserError(`--plan-namespace ${namespace} is the daemon's or the ledger's`, {
      hint: "Give plans a namespace of their own.",
    });
  }
  const needed = [
    { group: "batch", resource: "jobs" },
    { resource: "secrets" },
    { group: "rbac.authorization.k8s.io", resource: "roles" },
    { group: "rbac.authorization.k8s.io", resource: "rolebindings" },
  ].map((kind) => ({ ...kind, verb: "create", namespace }));
  for (const access of needed) {
    if (await isAllowed(client, access)) continue;
    throw new UserError(`the daemon may not ${describeAccess(access)}`, {
      hint: "The chart makes the namespace and the rights, with serve.plans.isolation: job.",
    });
  }
}

function jobFor(order: Order, archive: Buffer, options: JobOptions, host: Host): JobRequest {
  const { namespace, serviceAccount, template, env, timeoutMs } = options;
  const payload: ReviewPayload = { order, variables: env, forbidden: forbiddenAccess(host) };
  return {
    namespace,
    key: `plan:${host.id}`,
    work: order.task,
    handler: "review",
    payload,
    files: archive,
    grantOwnSecrets: true,
    pod: { image: jobImage(host.settings, host.env), serviceAccount, template, graceMs: GRACE_MS },
    labels: { [PLANS_LABEL]: host.id },
    deadlineMs: timeoutMs + WIND_DOWN_MS,
    startTimeoutMs: host.settings.jobs.startTimeout,
  };
}

async function run(client: KubeClient, job: JobRequest, { signal }: Watch): Promise<unknown> {
  const pool = new JobPool(client);
  await pool.remove(job);
  // The pod of an earlier plan has the same account, and so it could write this one's result.
  const selector = `${PLANS_LABEL}=${job.labels?.[PLANS_LABEL]}`;
  while (!signal.aborted && (await hasLivePodLabelled(client, job.namespace, selector))) await pause(POLL_MS, signal);
  try {
    const outcome = await pool.run<unknown>(job, { signal, onAbort: "detach", keep: true });
    signal.throwIfAborted();
    if (outcome.kind === "done") return outcome.result;
    throw new UserError("reason" in outcome ? String(outcome.reason).slice(0, 4000) : "its Job gave no result");
  } finally {
    await pool.remove(job);
  }
}
