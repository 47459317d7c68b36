/** In place of `holdfast runner NAMESPACE MAILBOX`: the same plumbing, with a handler that does as its payload says. */
import { existsSync } from "node:fs";
import { sha256 } from "../../src/base/digest.ts";
import { UserError } from "../../src/base/errors.ts";
import { pause } from "../../src/base/pause.ts";
import { connect } from "../../src/kube/connect.ts";
import { type JobHandler, serveJob } from "../../src/kube/job/in-pod.ts";

export interface Script {
  /** Go on until this file exists. */
  until?: string;
  events?: number;
  fail?: string;
  stays?: boolean;
}

const handler: JobHandler = async ({ payload, files, emit, signal, env, liftDeadline }) => {
  const { until, events = 1, fail, stays } = payload as Script;
  if (stays) liftDeadline();
  for (let n = 0; n < events; n++) emit(`event ${n}`);
  while (until && !existsSync(until) && !signal.aborted) await pause(50);
  if (fail) throw new UserError(fail);
  return { stopped: signal.aborted, files: files && sha256(files), region: env.REGION };
};

const stop = new AbortController();
process.on("SIGTERM", () => stop.abort());
const [namespace = "", mailbox = ""] = process.argv.slice(3);
const pod = { client: connect(process.env), namespace, env: process.env, signal: stop.signal };
await serveJob(pod, mailbox, { stack: async () => handler, terraform: async () => handler });
