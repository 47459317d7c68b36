import { existsSync } from "node:fs";
import { mkdir, rm, writeFile } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { messageWithHint, UserError } from "../../base/errors.ts";
import { pause } from "../../base/pause.ts";
import { Secrets } from "../../base/secrets.ts";
import { splitList } from "../../base/words.ts";
import { findEngine } from "../../engine/binary.ts";
import { UNSAVED_STATE } from "../../engine/formats/state-files.ts";
import { parseSettings } from "../../fleet/settings/load.ts";
import { directoryTree } from "../../git/directory-tree.ts";
import type { Tree } from "../../git/tree.ts";
import { takeCensus } from "../../guard/collapse.ts";
import { passGate } from "../../guard/collapse-gate.ts";
import type { KubeClient } from "../../kube/client.ts";
import { leaseHolder, releaseLease } from "../../kube/state-lease.ts";
import { kubernetesLedger } from "../../ledger/kubernetes.ts";
import type { Ledger } from "../../ledger/ledger.ts";
import { approve } from "../../reconcile/approve.ts";
import { engineAlive } from "../../run/changes.ts";
import { describeKeptState, type StateFile } from "../../run/recovery/kept-state.ts";
import { newRequest, type RunEvent, type RunResult } from "../../run/request.ts";
import { runStack } from "../../run/run-stack.ts";
import { milliseconds } from "../api/fields.ts";
import { APPROVE, DISPOSABLE, GUARDS, ledgerOf, PROTECT, workspaceOf } from "../api/terraform.ts";
import { stateOwnerOf } from "../module/backend.ts";
import type { Changes } from "../module/overlay.ts";
import { prepare } from "../module/prepare.ts";
import { inputSelectors, readReferences } from "../module/references.ts";
import { annotateCommand } from "../reconcile/approval.ts";
import { unpack } from "../source/archive.ts";
import { snapshotOf } from "../source/snapshot.ts";
import { type Failure, type FailureReason, StageError, stage } from "../status/failure.ts";
import { claimDirectory } from "./directory.ts";
import { namespaceInventory } from "./ownership.ts";
import { backendArguments, labelStateSecret } from "./state-secret.ts";
import { destroys, lockToBreak, planAndApply, type TaskRun } from "./steps.ts";
import type { Report, Task } from "./task.ts";

/** Each would change a plan behind the fingerprint's back, or break the engine's JSON output. */
export const REFUSED_VARIABLES = /^TF_(VAR_.*|CLI_ARGS.*|WORKSPACE|LOG.*|DATA_DIR)$/;

export interface TaskSite {
  client: KubeClient;
  inJob: boolean;
  /** The artifact. */
  archive: string;
  /** A directory for engine data and run files. */
  home: string;
  /** The engine's. Its `HOME` takes the files that are mapped to `home`. */
  env: NodeJS.ProcessEnv;
  /** The environment that `client` was made in. */
  ownEnv: NodeJS.ProcessEnv;
  signal: AbortSignal;
  report(event: RunEvent): void;
  /** Takes a state that the engine could not save to a place that outlasts the run. */
  rescue(state: StateFile): Promise<void>;
}

/** Lays out a Terraform object's files, and runs them as one stack. It resolves whatever the outcome. */
export async function runTask(task: Task, site: TaskSite): Promise<Report> {
  const report: Report = { id: task.id, destroy: task.object.spec.destroy, warnings: [] };
  const secrets = new Secrets();
  const ledger = {
    ...kubernetesLedger(site.client, ledgerOf(task.object), site.ownEnv),
    inventory: namespaceInventory(site.client, task.object.metadata.namespace),
  };
  try {
    await outwaitPredecessor(ledger, task, site.signal);
    const directory = await claimDirectory(task.object, { ...site, env: site.ownEnv });
    try {
      const run = await setUp(task, site, { root: directory.path, ledger, report, secrets });
      const file = join(directory.path, run.prepared.directory, UNSAVED_STATE);
      // One that is there already came with the source.
      if (!existsSync(file)) await directory.protect({ owner: stateOwnerOf(task.object, run.prepared.backend), file });
      const result = await runEngine(run, site, ledger);
      report.failure ??= failureOf(task, result);
      const { secret } = run.prepared.backend;
      if (report.failure?.lock === "" && secret)
        report.failure.lock = await leaseHolder(site.client, secret, workspaceOf(task.object));
    } finally {
      await directory.release();
    }
  } catch (error) {
    report.failure =
      error instanceof StageError ? error.failure : { reason: "RunnerFailed", message: messageWithHint(error) };
  } finally {
    await ledger.close();
  }
  if (!report.failure) return report;
  // What has failed the run may fail this look too.
  const kept = await describeKeptState(site.client, task.object.metadata).catch(() => undefined);
  const message =
    kept && !report.failure.message.includes(kept) ? `${kept}\n${report.failure.message}` : report.failure.message;
  return { ...report, failure: { ...report.failure, message: secrets.mask(message) } };
}

/** An engine that outlived its controller still works in the directory that this run is about to clear. */
async function outwaitPredecessor(ledger: Ledger, { object }: Task, signal: AbortSignal): Promise<void> {
  const { name } = object.metadata;
  const deadline = Date.now() + parseSettings("").timeouts.apply;
  while (!signal.aborted && Date.now() < deadline) {
    if (!engineAlive(await ledger.stack(name)) && !(await ledger.claims()).has(name)) return;
    await pause(1000, signal);
  }
  throw new UserError("an earlier run of this object has not ended");
}

async function setUp(
  task: Task,
  { client, inJob, archive, env, signal }: TaskSite,
  { root, ledger, report, secrets }: Pick<TaskRun, "root" | "report" | "secrets"> & { ledger: Ledger },
): Promise<TaskRun> {
  const { object, revision } = task;
  const refused = Object.keys(env).filter((name) => REFUSED_VARIABLES.test(name));
  if (refused.length > 0)
    throw new StageError("TFExecInitFailed", `the runner's environment must not set ${refused.join(", ")}`);
  const engine = await stage("TFExecNewFailed", () => findEngine(task.engine, env, "/"));
  await stage("ArtifactFailed", () => unpack(archive, root));
  const tree = directoryTree(root);
  const references = await readReferences(client, object.metadata.namespace, inputSelectors(object));
  const secretValues = [...references.secrets, object.spec.cloud?.token ?? ""];
  secrets.add(secretValues);
  const prepared = await prepare(object, tree, references, revision);
  if (!destroys(task)) await holdCollapse(task, tree, ledger, prepared.directory);

  const keeps = object.spec.destroyResourcesOnDeletion && task.goal !== "delete";
  const snapshot = keeps ? await snapshotOf(archive, tree, prepared) : undefined;
  await stage("TFExecInitFailed", async () => {
    await write(root, prepared.changes);
    await write(env.HOME ?? root, prepared.home);
    const { secret } = prepared.backend;
    const [workspace, id] = [workspaceOf(object), lockToBreak(task)];
    const readsParts = !basename(engine).includes("tofu");
    // `init` opens the default workspace before any other is selected.
    for (const name of new Set(["default", workspace])) {
      if (secret) await labelStateSecret(client, secret, { workspace: name, readsParts });
    }
    if (secret && id && (await releaseLease(client, secret, { workspace, id }))) report.unlocked = id;
  });
  const engineEnv = {
    ...env,
    // Where tofu-controller has it: the paths of downloaded modules lead through it, and state may hold them.
    TF_DATA_DIR: ".terraform",
    ...(prepared.cliConfig && { TF_CLI_CONFIG_FILE: join(root, prepared.cliConfig) }),
  };
  return { task, prepared, root, inJob, snapshot, client, env: engineEnv, signal, secretValues, secrets, report };
}

async function holdCollapse({ object, revision }: Task, tree: Tree, ledger: Ledger, directory: string): Promise<void> {
  const { [APPROVE]: approved, [GUARDS]: guards } = object.metadata.annotations ?? {};
  const files = async (): Promise<{ path: string; hash: string }[]> =>
    tree.files().map((path) => ({ path, hash: tree.id(path) }));
  const candidate = {
    files,
    census: async () => takeCensus(await files(), [directory], parseSettings("").guard.collapse),
  };
  const hold = await passGate(ledger, { id: revision }, candidate, { record: true });
  if (!hold?.approval) return;
  if (approved !== hold.approval && guards !== "disabled") {
    const reasons = hold.objections.map(({ reason }) => reason).join("\n");
    const advice = `Restore the files, or if this is meant, run: ${annotateCommand(object, hold.approval)}`;
    throw new StageError("CollapseHeld", `Revision held: ${reasons}\n${advice}`, { stalls: true });
  }
  await approve(ledger, hold.approval, "an annotation");
  await passGate(ledger, { id: revision }, candidate, { record: true });
}

async function write(root: string, changes: Changes): Promise<void> {
  for (const [name, content] of changes) {
    const path = join(root, name);
    await rm(path, { recursive: content === null, force: true });
    await mkdir(dirname(path), { recursive: true, mode: 0o700 });
    if (content) await writeFile(path, content, { mode: 0o600 });
  }
}

function runEngine(taskRun: TaskRun, { home, report, client }: TaskSite, ledger: Ledger): Promise<RunResult> {
  const { task, root, env, signal, prepared, secretValues } = taskRun;
  const { spec } = task.object;
  const lockTimeout = milliseconds(spec.tfstate?.lockTimeout ?? "0s");
  const defaults = parseSettings("");
  const { [PROTECT]: protect, [DISPOSABLE]: disposable } = task.object.metadata.annotations ?? {};
  const guard = { ...defaults.guard, protect: splitList(protect), disposable: splitList(disposable) };
  const request = newRequest({
    intent: destroys(task) ? "destroy" : "apply",
    stack: prepared.stack,
    revision: { id: task.revision },
    settings: { ...defaults, guard, engine: task.engine, lockTimeout },
    // The controller has decided that a plan is due, whatever the ledger says.
    force: true,
    targets: spec.targets,
  });
  const initArgs = [...(spec.upgradeOnInit ? ["-upgrade"] : []), ...backendArguments(prepared.backend, client)];
  const stateOwner = stateOwnerOf(task.object, prepared.backend);
  const environment = { root, home, ledger, env, signal, report, secrets: secretValues, initArgs, stateOwner };
  return runStack(request, environment, (run) => planAndApply(taskRun, run));
}

function failureOf({ goal }: Task, { record, failure }: RunResult): Failure | undefined {
  if (!["failed", "locked", "interrupted", "blocked"].includes(record.outcome)) return undefined;
  const message = record.reasons.join("\n");
  const planning = goal === "check" ? "DriftDetectionFailed" : "TFExecPlanFailed";
  const init = failure?.kind === "bad-workspace" ? "SelectWorkspaceFailed" : "TFExecInitFailed";
  const reasons: Record<string, FailureReason> = {
    hooks: init,
    init,
    apply: "TFExecApplyFailed",
    record: "TFExecOutputFailed",
  };
  return { reason: reasons[failure?.phase ?? "plan"] ?? planning, message, lock: failure?.lock?.id };
}
