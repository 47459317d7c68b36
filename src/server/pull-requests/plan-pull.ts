/**
 * Plans one pull request with two workers. The first runs none of its code, so that code has no say in which stacks are
 * affected, which are removed, which rules are broken, or which local states it gets.
 */
import { resolve } from "node:path";
import { withDeadline } from "../../base/deadline.ts";
import { hintOf, messageOf } from "../../base/errors.ts";
import { some } from "../../base/words.ts";
import type { Checkout } from "../../checkout/in-place.ts";
import { mayLackAccess } from "../../engine/errors.ts";
import type { MergeGroup, PullRequest } from "../../forge/forge.ts";
import { code } from "../../forge/markdown.ts";
import type { PlanReport } from "../../forge/plan-comment.ts";
import { type EngineSlots, withPreviewSlots } from "../../reconcile/engine-slots.ts";
import { describeTimeout, OutOfTime, Unplannable, WIND_DOWN_MS, WorkerFailed } from "./failures.ts";
import type { Isolation, Watch } from "./isolation/isolation.ts";
import type { IsolationOptions } from "./isolation/options.ts";
import { withoutLedgerCommands } from "./ledger-commands.ts";
import { localStatesIn } from "./local-states.ts";
import { type PackedSource, withPackedSource } from "./pack-source.ts";
import type { Site } from "./scratch-copy.ts";
import { copyLedger } from "./worker/ledger-copy.ts";
import { readPlans, readSurvey, type Task } from "./worker/messages.ts";

/** A plan has no state to save, so an engine that ignores its interrupt is soon killed. */
const STOP_MS = 5000;

interface Planning extends Site, Watch {
  options: IsolationOptions;
  isolation: Isolation;
  slots: EngineSlots;
}

export function planPull(pull: PullRequest | MergeGroup, planning: Planning): Promise<PlanReport> {
  const limits = { untracked: planning.options.untracked, maxBytes: planning.isolation.maxBytes };
  return withPackedSource(planning, pull, limits, (packed) => planPacked(pull, packed, planning));
}

async function planPacked(
  pull: PullRequest | MergeGroup,
  { source, archiveWith, copied }: PackedSource,
  planning: Planning,
): Promise<PlanReport> {
  const { base, options, isolation, slots, signal, onOutput } = planning;
  const { timeouts } = base.fleet.settings;
  const settings = { ...base.fleet.settings, timeouts: { ...timeouts, stop: Math.min(timeouts.stop, STOP_MS) } };
  const { timeoutMs } = options;

  const ask = async (task: Task, stateFiles: string[]): Promise<unknown> => {
    const archive = await archiveWith(stateFiles);
    const ledger = await copyLedger(base.ledger, task.task === "plan" ? task.stacks : []);
    return withDeadline(task.task === "plan" ? timeoutMs + WIND_DOWN_MS : timeoutMs, signal, (inTime) =>
      isolation.run({ ...task, source, settings, ledger }, archive, { signal: inTime, onOutput }).catch((error) => {
        if (error instanceof Unplannable || signal.aborted) throw error;
        if (!inTime.aborted) throw new WorkerFailed(messageOf(error), { hint: hintOf(error), cause: error });
        throw new OutOfTime(`it took longer than ${describeTimeout(timeoutMs)}`);
      }),
    );
  };
  const states = await localStatesIn(base);
  const { toPlan, statesNeeded, ...surveyed } = readSurvey(await ask({ task: "survey", states }, []));
  const needed = new Set(statesNeeded);
  const given = states.map(({ file }) => file).filter((file) => needed.has(file));
  const plan = async (parallelism: number): Promise<PlanReport["stacks"]> => {
    try {
      return readPlans(await ask({ task: "plan", stacks: toPlan, parallelism, timeoutMs }, given), toPlan);
    } catch (error) {
      if (!(error instanceof OutOfTime)) throw error;
      const reasons = [`no result: the plans of this pull request took longer than ${describeTimeout(timeoutMs)}`];
      return toPlan.map((path) => ({ path, state: "failed", reasons }));
    }
  };
  const planned = toPlan.length > 0 ? await withPreviewSlots(slots, toPlan.length, signal, plan) : [];

  const notes = notesOn(planned, withheldInputs(base, toPlan, isolation, copied), isolation);
  const stacks = [...planned, ...surveyed.stacks];
  return withoutLedgerCommands({ ...surveyed, revision: pull.head.commit, stacks, notes });
}

/** The variables and untracked files that these stacks read in the daemon, and that their plans did not get. */
function withheldInputs(base: Checkout, paths: string[], isolation: Isolation, copied: ReadonlySet<string>): string[] {
  const { fleet, tree, root } = base;
  const planned = new Set(paths);
  const stacks = fleet.stacks.filter(({ path }) => planned.has(path));
  const isWithheld = (name: string): boolean => {
    const [entry, path] = [tree.entry(name), resolve(root, name)];
    return entry?.type === "file" && entry.status !== "tracked" && !copied.has(path) && !isolation.reads(path);
  };
  const inputs = stacks
    .flatMap(({ inputs }) => inputs)
    .filter(({ kind, name }) =>
      kind === "variable" ? !isolation.provides(name) : (kind === "hcl" || kind === "data") && isWithheld(name),
    );
  const states = stacks.flatMap(({ directory, localBackend }) =>
    localBackend?.path ? resolve(root, directory, localBackend.path) : [],
  );
  return [...new Set([...inputs.map(({ name }) => name), ...states.filter(isWithheld)])];
}

function notesOn(planned: PlanReport["stacks"], withheld: string[], { credentialsAdvice }: Isolation): string[] {
  const lacksAccess = planned.some(({ state, reasons }) => state === "failed" && reasons.some(mayLackAccess));
  if (credentialsAdvice === undefined || !(lacksAccess || withheld.length > 0)) return [];
  const names = withheld.map((name) => code(name));
  return [
    ...(names.length > 0 ? [`These plans may differ from the real ones, which also read ${some(names, 10)}.`] : []),
    `Plans of pull requests are isolated, and have none of the daemon's credentials. ${credentialsAdvice}`,
  ];
}
