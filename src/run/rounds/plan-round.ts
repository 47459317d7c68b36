/** Plans the whole stack if that can be done, and otherwise the part that the rest has to wait for. */

import { unlessBug } from "../../base/errors.ts";
import { some } from "../../base/words.ts";
import { EngineError } from "../../engine/errors.ts";
import { actionOf, type Plan } from "../../engine/formats/plan.ts";
import type { Run } from "../context.ts";
import { clustersOf } from "../plan-site.ts";
import { type Planned, type PlanOptions, plan, type Round } from "../steps/plan.ts";
import { awaitOperator } from "./await-operator.ts";
import { findObstacles } from "./find-obstacles.ts";
import { awaitedOf, describeWaits, isMistake, likelyCause, type Obstacle } from "./obstacles.ts";
import { asPartial } from "./partial-plan.ts";
import { isPassive } from "./suppliers.ts";
import { unknownProviders } from "./unknown-providers.ts";

/** Each round applies something new, so only keys that differ in every plan could need more. */
const MOST_ROUNDS = 20;

/** With `options.round` in the result, the plan is of a part, and another has to follow its apply. */
export async function planRound(run: Run, options: PlanOptions = {}): Promise<Planned> {
  for (;;) {
    let whole: Planned;
    try {
      whole = await plan(run, options);
    } catch (error) {
      if (!mayBeCured(run, error)) throw error;
      const round = await roundFor(run, error);
      if (round) return await planPart(run, { ...options, round }, error);
      // A provider that is kept running remembers which kinds the cluster serves.
      await run.engine.close();
      continue;
    }
    const round = roundForProviders(run, whole.plan);
    return round ? planPart(run, { ...options, round }) : whole;
  }
}

function roundForProviders(run: Run, whole: Plan): Round | undefined {
  const { request, rounds } = run;
  if (request.intent === "destroy" || rounds.applied >= MOST_ROUNDS) return undefined;
  const clusters = clustersOf(run, whole);
  const obstacles = unknownProviders(run, whole, clusters);
  return obstacles.length > 0
    ? { targets: targetsFor(obstacles, whole), waits: describeWaits(obstacles), whole }
    : undefined;
}

/** Whether the engine has failed by itself, and in good order. */
export function mayBeCured({ request, signal }: Run, error: unknown): error is EngineError {
  const isOrderly = error instanceof EngineError && !error.abrupt && !error.lock;
  return isOrderly && !signal.aborted && request.intent !== "destroy";
}

/** Gives no round where what was lacking has turned up. Where nothing can help, it throws `error` with its likely cause. */
async function roundFor(run: Run, error: EngineError): Promise<Round | undefined> {
  const { engine, rounds } = run;
  const whole = await engine.latestPlan().catch(unlessBug);
  if (!whole) throw error;
  const clusters = clustersOf(run, asPartial(whole));
  const obstacles = await findObstacles(run, error.planErrors(), whole, clusters);
  const unsupplied = obstacles.filter(({ suppliers }) => suppliers.length === 0);
  const mistakes = unsupplied.filter(isMistake);
  if (unsupplied.length < obstacles.length && mistakes.length === 0 && rounds.applied < MOST_ROUNDS)
    return { targets: targetsFor(obstacles, whole), waits: describeWaits(obstacles), whole };
  if (await awaitOperator(run, unsupplied.flatMap(awaitedOf))) return undefined;
  error.reasons.push(...new Set((mistakes.length > 0 ? mistakes : unsupplied).map(likelyCause)));
  if (unsupplied.length > 0 && run.request.flags?.target?.length)
    error.reasons.push("--target leaves out the rest of the stack, which may supply that");
  throw error;
}

/** Only what is needed goes first. The engine adds all that it depends on, and the rest waits for the whole plan. */
function targetsFor(obstacles: Obstacle[], { resource_changes = [] }: Plan): string[] {
  const suppliers = obstacles.flatMap((obstacle) => obstacle.suppliers);
  const startsPods = suppliers.some(({ type }) => /^(helm_release|kubernetes_(deployment|stateful_set))/.test(type));
  const passive = resource_changes.filter((one) => startsPods && actionOf(one) === "create" && isPassive(one));
  // The engine plans no part of a stack without both ends of every move.
  const moved = resource_changes.flatMap((one) => (one.previous_address ? [one.previous_address, one.address] : []));
  return [...new Set([...[...suppliers, ...passive].map(({ address }) => address), ...moved])];
}

/** `failure` is that of the whole plan, if it has failed. */
async function planPart(run: Run, options: PlanOptions & { round: Round }, failure?: EngineError): Promise<Planned> {
  const { waits, targets } = options.round;
  run.log.enter("plan", `round ${run.rounds.applied + 1}: ${waits.join("; ")}`);
  try {
    return await plan(run, options);
  } catch (error) {
    if (!failure || !mayBeCured(run, error) || error.isTransient(run.request.settings.retry.patterns)) throw error;
    const own = error.reasons.filter((reason) => !failure.reasons.includes(reason));
    failure.reasons.push(`${some(targets)} could not be planned ahead of the rest`, ...own);
    throw failure;
  }
}
