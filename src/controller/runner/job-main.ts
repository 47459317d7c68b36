import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { messageWithHint } from "../../base/errors.ts";
import type { JobHandler } from "../../kube/job/in-pod.ts";
import { keepStateOrWait, type StateFile } from "../../run/recovery/kept-state.ts";
import type { RunEvent } from "../../run/request.ts";
import { download } from "../source/archive.ts";
import { runTask } from "./run-task.ts";
import { failedReport, type Report, type Task } from "./task.ts";

/** The pod's side of `--runner job`. Its one event says that the apply has begun; the engine's output is its log. */
export const terraformJob: JobHandler<Report> = async (site) => {
  const { payload, files, directory, env, signal, client, emit, liftDeadline } = site;
  const task = payload as Task;
  const archive = join(directory, "artifact.tar.gz");
  try {
    await (task.archive ? download(task.archive, archive, signal) : writeFile(archive, files ?? ""));
  } catch (error) {
    return failedReport(task.id, { reason: "ArtifactFailed", message: messageWithHint(error) });
  }
  const say = (line: string): void => void process.stderr.write(`${line}\n`);
  const rescue = (state: StateFile): Promise<void> => keepStateOrWait(client, state, { say, liftDeadline });
  const report = (event: RunEvent): void => {
    if (event.type === "log") say(event.line);
    if (event.type === "phase" && event.phase === "apply") emit("apply");
  };
  return runTask(task, { client, inJob: true, archive, home: directory, env, ownEnv: env, signal, report, rescue });
};
