/** Gets a stack ready for its engine, and afterwards leaves nothing of the run in the work tree. */
import { join, resolve } from "node:path";
import { messageOf } from "../../base/errors.ts";
import { sharedByKey } from "../../base/shared.ts";
import { engineEnvironment } from "../../engine/environment.ts";
import { type LockFileLoan, lendLockFile, preserveLockFile } from "../../engine/providers/lock-file.ts";
import { choosePrograms } from "../../fleet/programs.ts";
import type { Stack } from "../../fleet/stack.ts";
import { ClientPool } from "../../kube/client-pool.ts";
import type { ClaimedRun, Run, RunContext } from "../context.ts";
import { INPUTS_CHANGED, type Outcome, outcomeOfError, Stopped } from "../outcome.ts";
import { LockProbe } from "../recovery/lock-probe.ts";
import { MaskedEngine } from "../secrets/masked-engine.ts";
import { sensitiveVariables } from "../secrets/sensitive-variables.ts";
import { sourcePath } from "../source-path.ts";
import { engineQuirks } from "./engine-quirks.ts";
import { type UnitHookFiles, watchHookFiles, watchUnitHookFiles } from "./hook-files.ts";
import { environmentFor, runHooks } from "./hooks.ts";
import { openStackHome, type StackHome } from "./stack-home.ts";

const shareLoan = sharedByKey<LockFileLoan>((loan) => loan.end());

/** What has to be undone when a run ends, however it does. */
export class Teardown {
  readonly #context: RunContext;
  readonly #steps: ((outcome: Outcome) => Promise<unknown>)[] = [];

  constructor(context: RunContext) {
    this.#context = context;
  }

  add(step: (outcome: Outcome) => Promise<unknown>): void {
    this.#steps.push(step);
  }

  /** In reverse order. A step that fails fails the run, unless an earlier failure is there to report. */
  async run(given: Outcome): Promise<Outcome> {
    let outcome = given;
    for (const step of this.#steps.toReversed()) {
      await step(outcome).catch((error: unknown) => {
        if (outcome.failure) this.#context.log.write(messageOf(error));
        else outcome = { ...outcomeOfError(this.#context, error), unsettled: outcome.unsettled };
      });
    }
    return outcome;
  }
}

export async function prepare(claimed: ClaimedRun, teardown: Teardown): Promise<Run> {
  const { request, log } = claimed;
  const { stack } = request;
  const directory = resolve(claimed.root, stack.directory);
  const home = await openStackHome(claimed);
  teardown.add(home.close);

  const context = { ...claimed, directory, env: await environmentFor(claimed) };
  const { env } = context;
  log.unmarked.suspect(Object.keys(stack.settings.envFrom).map((name) => env[name]));
  teardown.add(({ failure }) =>
    runHooks({ ...context, env: { ...env, HOLDFAST_OUTCOME: failure ? "failure" : "success" } }, "always"),
  );
  const sources = stack.generation ? await (await import("./moving-sources.ts")).movingSources(context) : [];
  if (stack.generation) await (await import("./generate.ts")).generateUnits(context, home.scratch);
  const learnSecrets = (): void => log.secrets.add(sensitiveVariables(directory, stack.settings.varFiles, env));
  // Before and after, since a hook can print a variable's value, and can write one.
  if (stack.settings.hooks.before.length > 0) learnSecrets();
  const written = watchHookFiles(claimed.root, stack);
  const fingerprint = await runBeforeHooks(context);
  const fromBeforeHooks = written();
  const unitHooks = watchUnitHookFiles(claimed.root, stack);
  learnSecrets();

  const programs = await choosePrograms({ ...request, root: claimed.root, env }, claimed.record.applied);
  teardown.add(
    async ({ failure, reasons }) => programs.unmet && failure?.phase === "init" && reasons.push(programs.unmet),
  );
  const lockFile = await lockFileFor(stack, directory, home);
  teardown.add(lockFile.end);
  const probe = new LockProbe();
  teardown.add(() => probe.stop());
  const rounds = { applied: 0, tried: new Set<string>(), awaited: new Set<string>() };
  const engines = openEngine({ ...context, programs }, home, lockFile, probe, unitHooks);
  const pool = new ClientPool();
  teardown.add(async () => pool.close());
  const hookFiles = (): string[] => [
    ...new Set([...fromBeforeHooks, ...unitHooks.written(engines.engineEnvironment.places().working)]),
  ];
  const run = { ...context, ...engines, pool, programs, fingerprint, hookFiles, budgetSpent: 0, rounds, sources };
  teardown.add(() => run.engine.close());
  // Part of what `init` sets up lies in the checkout, so the usual one has to be initialised again.
  if (claimed.spare || claimed.inCopy) teardown.add(() => run.engine.forgetInit());
  return run;
}

/** Deployments that run at once use one lock file, so none of them may begin it afresh, or end the loan for the others. */
async function lockFileFor(stack: Stack, directory: string, home: StackHome): Promise<LockFileLoan> {
  const borrow = (): Promise<LockFileLoan> =>
    stack.kind === "terraform" && !stack.lockFile
      ? lendLockFile(directory, home.common)
      : preserveLockFile(directory, stack.lockFile);
  if (stack.deployment === undefined) return borrow();
  const { release } = await shareLoan(directory, borrow);
  return { owner: stack.lockFile ? "committed" : "theirs", end: release };
}

/** A hook may write inputs, such as a decrypted var file. Edits from anywhere else must not slip in with them. */
async function runBeforeHooks(context: RunContext): Promise<string> {
  const { stack, intent } = context.request;
  const watched = intent === "apply" && stack.settings.hooks.before.length > 0 ? context.refingerprint : undefined;
  if (watched && watched(stack) !== stack.fingerprint) throw new Stopped(INPUTS_CHANGED);
  await runHooks(context, "before");
  return watched ? watched(stack) : stack.fingerprint;
}

function openEngine(
  context: ClaimedRun & Pick<Run, "directory" | "programs">,
  home: StackHome,
  lockFile: LockFileLoan,
  probe: LockProbe,
  { beforePlan }: UnitHookFiles,
): Pick<Run, "engine" | "engineEnvironment"> {
  const { request, root, directory, env, signal, log, journal, programs, initArgs = [] } = context;
  const { stack, settings } = request;
  const { workspace, backendConfig, varFiles } = stack.settings;
  const environment = engineEnvironment({
    kind: stack.kind,
    engine: programs.engine,
    terragrunt: programs.terragrunt,
    env,
    root,
    directory,
    home: home.directory,
    downloadsModules: stack.downloadsModules === true,
    deployment: stack.deployment,
    localBackend: stack.localBackend,
    workspace,
    providerCache: join(context.home, "providers"),
  });
  const locate = (file: string): string => {
    const { working } = environment.places();
    // Where Terragrunt has put its copy is not known until an `init` has succeeded.
    const isUnknown = stack.kind === "terragrunt" && working === directory;
    return sourcePath({ request, root, directory }, isUnknown ? join(directory, ".terragrunt-cache") : working, file);
  };
  const args = [...backendConfig.map((value) => `-backend-config=${value}`), ...initArgs];
  const engine: MaskedEngine = new MaskedEngine(context, {
    environment,
    directory,
    home: home.directory,
    scratch: home.scratch,
    init: { key: stack.initFingerprint, lockFile: lockFile.owner, args, workspace },
    variables: varFiles.map((file) => `-var-file=${resolve(directory, file)}`),
    reuseProviders: settings.reuseProviders,
    ...engineQuirks(context),
    timeouts: settings.timeouts,
    signal,
    locate,
    beforePlan,
    async onStart(command, onlyReads) {
      log.ranEngine = true;
      if (onlyReads || !journal) return;
      await probe.stop();
      await journal.commandStarts(command);
      if (command.command === "plan" || command.command === "apply") probe.start(engine, journal);
    },
    onMessage(message) {
      journal?.noteMessage(message);
      log.writeMessage(message, locate);
    },
  });
  return { engine, engineEnvironment: environment };
}
