import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { extract } from "tar";
import { UserError } from "../../base/errors.ts";
import { git } from "../../git/run.ts";
import { kubernetesLedger } from "../../ledger/kubernetes.ts";
import type { KubernetesAddress } from "../../ledger/ledger.ts";
import { runStack } from "../run.ts";
import type { RunEvent, RunExtension, RunOrder, RunResult } from "../run-order.ts";
import type { JobHandler } from "./in-pod.ts";
import { fetchParcel, type Parcel } from "./parcel.ts";

/** What a Job is sent to run one stack of a fleet. */
export interface StackPayload {
  order: RunOrder;
  ledger: KubernetesAddress;
  source: Parcel;
  /** The fleet's directory in the source. */
  prefix: string;
  /** The environment variables that are inputs of the stack. */
  variables: NodeJS.ProcessEnv;
}

/** Leaves room for the progress in the same Secret. The ledger has the plan in any case. */
const MAX_RESULT_CHARS = 700 * 1024;

const refuseLocalState: RunExtension["afterInit"] = async (engine) => {
  if ((await engine.backend()) !== "local") return;
  throw new UserError("this stack keeps its state in a local file, which a Job cannot see and would take with it", {
    hint: "Give it a remote backend, or sync it with --runner local.",
  });
};

/** The pod's side of `sync --runner job`: it lays out a checkout, and runs the stack as a sync would on its own machine. */
export const stackJob: JobHandler<RunResult> = async ({ payload, files, directory, client, signal, emit, ...pod }) => {
  const { order, ledger: address, source, prefix, variables } = payload as StackPayload;
  const env = { ...pod.env, ...variables };
  const top = join(directory, "source");
  await mkdir(top);
  for (const archive of [await fetchParcel(client, source), ...(files ? [files] : [])]) {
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
  const ledger = kubernetesLedger(client, address, env);
  try {
    const places = { root: join(top, prefix), home: join(directory, "home") };
    const result = await runStack(order, {
      ...places,
      ledger,
      env,
      signal,
      report,
      extension: { afterInit: refuseLocalState },
    });
    if (JSON.stringify(result).length <= MAX_RESULT_CHARS) return result;
    return { ...result, record: (await ledger.run(order.id))?.run ?? result.record };
  } finally {
    await ledger.close();
  }
};
