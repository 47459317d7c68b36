/** The pod's side of `--runner job`: it lays out a checkout, and runs the stack as a sync would on its own machine. */

import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { extract } from "tar";
import { loadFleet } from "../fleet/load.ts";
import { openRepository } from "../git/repository.ts";
import { git } from "../git/run.ts";
import { workTree } from "../git/work-tree.ts";
import { type ChunkedSecret, readChunks } from "../kube/chunked-secret.ts";
import type { JobHandler } from "../kube/job/in-pod.ts";
import { kubernetesLedger } from "../ledger/kubernetes.ts";
import type { KubernetesAddress } from "../ledger/ledger.ts";
import type { RunEnvironment, RunEvent, RunRequest, RunResult } from "../run/request.ts";
import { runStack } from "../run/run-stack.ts";

/** What a Job is sent to run one stack of a fleet. */
export interface StackPayload {
  order: RunRequest;
  ledger: KubernetesAddress;
  source: ChunkedSecret;
  /** The fleet's directory in the source. */
  prefix: string;
  /** The environment variables that are inputs of the stack. */
  variables: NodeJS.ProcessEnv;
}

/** Leaves room for the progress in the same Secret. The ledger has the plan in any case. */
const MAX_RESULT_CHARS = 700 * 1024;

export const stackJob: JobHandler<RunResult> = async ({ payload, files, directory, client, signal, emit, ...pod }) => {
  const { order, ledger: address, source, prefix, variables } = payload as StackPayload;
  // In format 1 a stack's id was its directory, and a request named no pending stacks.
  const request =
    pod.format === 1 ? { ...order, pending: [], stack: { ...order.stack, directory: order.stack.path } } : order;
  const env = { ...pod.env, ...variables };
  const top = join(directory, "source");
  await mkdir(top);
  for (const archive of [await readChunks(client, source), ...(files ? [files] : [])]) {
    // The archive is the sync's own, and its symlinks must lead where they do in the checkout.
    await pipeline(
      Readable.from([archive]),
      extract({ cwd: top, strict: true, preservePaths: true, preserveOwner: false }),
    );
  }
  // Terragrunt's get_repo_root() asks git.
  await git({ top, env }, ["init", "--quiet", "--template="]);

  const report = (event: RunEvent): void => {
    if (event.type === "log") process.stderr.write(`${event.line}\n`);
    if (event.type !== "end") emit(event);
  };
  const places = { root: join(top, prefix), home: join(directory, "home") };
  const readFleet: RunEnvironment["readFleet"] = async () => {
    const tree = await workTree(await openRepository(places.root, env));
    return { tree, env, fleet: loadFleet(tree, { env, settings: request.settings }) };
  };
  const ledger = kubernetesLedger(client, address, env);
  try {
    const inJob = { inPod: true, liftDeadline: pod.liftDeadline };
    const result = await runStack(request, { ...places, ...inJob, ledger, env, signal, report, readFleet });
    if (JSON.stringify(result).length <= MAX_RESULT_CHARS) return result;
    return { ...result, record: (await ledger.run(request.id))?.run ?? result.record };
  } finally {
    await ledger.close();
  }
};
