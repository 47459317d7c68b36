import { basename } from "node:path";
import type { SavedPlan } from "../../engine/engine.ts";
import { actionOf, type Plan, priorResources } from "../../engine/formats/plan.ts";
import type { State } from "../../engine/formats/state.ts";
import { stateInPlan } from "../../engine/formats/state-files.ts";
import { lineageOf } from "../../guard/state-identity.ts";
import type { LiveChange, ObjectStamp } from "../../ledger/drift-records.ts";
import type { PlanSummary } from "../../ledger/plan-records.ts";
import type { Objection } from "../../ledger/records.ts";
import { managedInState } from "../../provider/managed.ts";
import type { Run } from "../context.ts";
import { needsTheClone } from "../outcome.ts";
import { summarizePlan } from "../plan-summary.ts";
import { asPartial } from "../rounds/partial-plan.ts";
import { flagsLeft } from "../rounds/plan-flags.ts";
import { learnFromState, learnReplaced } from "../secrets/learn.ts";
import { keepStateWithItsEngine } from "./state-writer.ts";

export interface PlanOptions {
  /** Further arguments for the engine. */
  args?: string[];
  /** Read the plan even if it has no changes. That starts every provider again, so by default it is left unread. */
  readEmpty?: boolean;
  round?: Round;
}

/** The part of a stack that has to go first. */
export interface Round {
  targets: string[];
  /** What cannot be planned yet, and why. */
  waits: string[];
  /** The plan of the whole stack, as far as the engine got with it. */
  whole: Plan;
}

export interface Planned {
  /** The objects with data that go with a namespace or a definition that the plan deletes. */
  dataWithin?: string[];
  saved: SavedPlan;
  plan: Plan;
  summary: PlanSummary;
  /** The state that it was made from. Read only where a guard needs it. */
  state: State | undefined;
  /** What dead runs have left, and could not be adopted. */
  orphans: Objection[];
  /** What has changed outside git, once that has been looked for. */
  live: LiveChange[];
  /** By address, the objects that the plan does not show, as they were when live changes were looked for. */
  compared?: ReadonlyMap<string, ObjectStamp[]> | undefined;
  options: PlanOptions;
}

/** Plans to a file. Only a run that keeps a journal takes the state lock. */
export async function plan(run: Run, options: PlanOptions = {}): Promise<Planned> {
  const { request, record, engine, log, journal } = run;
  log.enter("plan");
  const { round, args } = options;
  const flags = flagsLeft(run);
  const part = round?.targets ?? (flags?.target.length ? flags.target : undefined);
  const [targets, replace] = [part ?? request.targets, flags?.replace];
  const lock = journal !== undefined;
  const saved = await engine.plan({ lock, destroy: request.intent === "destroy", targets, replace, args });
  // An empty plan still tells which cluster the providers reach.
  const worthReading = saved.changes || record.interrupted || options.readEmpty || record.applied?.kubernetes;
  const first = worthReading || part || flags ? await readPlan(run, saved) : undefined;
  const state = await stateForGuards(run, saved, first);
  if (state && lock) await keepStateWithItsEngine(run, saved, state);
  // It also has the values for the baseline, where git has caught up with a live change and the state has not.
  const read = first ?? (state && managedInState(state).length > 0 ? await readPlan(run, saved) : {});
  if (state) await learnFromState(run, state);
  // The state can tell of secrets that the plan replaces, and no longer reads.
  if (record.applied?.secretCopies) learnReplaced(log.secrets, read);
  const waits = round?.waits.map((wait) => log.secrets.mask(wait));
  const summary = { ...summarizePlan(read, log.secrets), ...(waits && { waits }) };
  return { saved, plan: part ? asPartial(read) : read, summary, state, orphans: [], live: [], options };
}

export async function readPlan({ engine, spare }: Run, { file }: SavedPlan): Promise<Plan> {
  const read = await engine.show(file);
  if (spare && mentions(read, basename(spare))) throw needsTheClone("its plan holds the checkout's path");
  return read;
}

function mentions({ resource_changes, output_changes }: Plan, name: string): boolean {
  return JSON.stringify([resource_changes, output_changes]).includes(name);
}

/** The guards ask which state this is, unless the stack is new and the plan shows that it has none. */
async function stateForGuards(
  { request, record, engine }: Run,
  saved: SavedPlan,
  read: Plan | undefined,
): Promise<State | undefined> {
  const copy = stateInPlan(saved.file, read);
  // A unit's `extra_arguments` can send `state pull`, which the ledger's lineage may come from, to another state than
  // its plans. So the plan's copy is used only where it agrees with the ledger, and otherwise the backend is asked.
  if (copy && record.applied && lineageOf(copy) === record.applied.lineage) return copy;
  const holdsAny =
    read && [...priorResources(read), ...(read.resource_drift ?? [])].some(({ mode }) => mode === "managed");
  const mayBeRenamed = request.removed.length > 0 && read?.resource_changes?.some((one) => actionOf(one) === "create");
  return record.applied || !read || holdsAny || mayBeRenamed ? engine.state() : undefined;
}
