/** Stops stacks that each rewrite what the next one reads. Each apply would call for another, for ever. */
import { digest } from "../base/digest.ts";
import { UserError } from "../base/errors.ts";
import { shellCommand, some } from "../base/words.ts";
import { actionOf, type Plan } from "../engine/formats/plan.ts";
import type { OutsideInput, OutsideRecord, Selection } from "../ledger/outside-inputs.ts";
import type { Applied, StackRecord } from "../ledger/records.ts";
import { managedOf } from "../provider/managed.ts";
import type { ClaimedRun } from "./context.ts";
import type { RunRequest } from "./request.ts";

/** How many runs in a row may write the same thing before that counts as part of a loop. */
const MOST_REWRITES = 3;
const MOST_KEPT = 50;
const OUTPUTS = "outputs";
/** No plan shows what a script, a chart or an operator writes, so a loop through one is known only by its timing. */
const MOST_ECHOES = 5;
const ECHO_MS = 300_000;

/** The counts after a run that has applied `plan`. A commit or a forced sync starts them again. */
export function rewritesAfter(
  before: Applied | undefined,
  { stack, force }: RunRequest,
  plan: Plan,
): OutsideRecord["rewrites"] {
  if (force || before?.fingerprint !== stack.fingerprint) return undefined;
  const things = (plan.resource_changes ?? []).flatMap((one) => {
    const { object, alias } = (actionOf(one) && managedOf(one.address, one.type, one.change.after)) ?? {};
    return object ? keyOfObject(object) : alias ? keyOf(alias) : [];
  });
  const outputs = changesOutputs(plan) ? [OUTPUTS] : [];
  const counts = [...outputs, ...things].map((key) => [key, (before.outside?.rewrites?.[key] ?? 0) + 1] as const);
  return counts.length > 0 ? Object.fromEntries(counts.sort((a, b) => b[1] - a[1]).slice(0, MOST_KEPT)) : undefined;
}

/** The count after a run that has applied `plan`. One that has changed nothing and run no hook cannot keep a loop going. */
export function echoesAfter(before: Applied | undefined, { stack, force }: RunRequest, plan: Plan): number | undefined {
  if (force || before?.fingerprint !== stack.fingerprint || echoesIn(before).length === 0) return undefined;
  const hasHooks = Object.values(stack.settings.hooks).flat().length > 0;
  const writes = hasHooks || plan.resource_changes?.some(actionOf) || changesOutputs(plan);
  return writes ? (before.outside?.echoes ?? 0) + 1 : undefined;
}

/** The inputs that keep a stack running, once too many runs in a row have each been followed by a change to one. */
function endlessEchoes(applied: Applied): string[] {
  return (applied.outside?.echoes ?? 0) >= MOST_ECHOES ? echoesIn(applied) : [];
}

/** The secrets and objects that have changed soon after the last run, if nothing else has. */
function echoesIn({ at, outside }: Applied): string[] {
  const changed = outside?.inputs.filter(({ seen }) => seen !== undefined) ?? [];
  const isSoon = Date.parse(outside?.changedAt ?? at) - Date.parse(at) < ECHO_MS;
  const areData = changed.every(({ source }) => source.kind === "vault" || source.kind === "kubernetes");
  return isSoon && areData ? changed.map(({ name }) => name) : [];
}

function changesOutputs({ output_changes = {} }: Plan): boolean {
  return Object.values(output_changes).some(({ actions }) => actions[0] !== "no-op");
}

export function outOfLoops(record: StackRecord): StackRecord {
  const { applied } = record;
  if (!applied?.outside) return record;
  return { ...record, applied: { ...applied, outside: { ...applied.outside, rewrites: undefined } } };
}

/** Call it before any hook. It lets a forced run pass, and one for any change from outside the loop. */
export async function refuseFeedbackLoop({ record, request, ledger }: ClaimedRun): Promise<void> {
  const { intent, force, stack, consumed } = request;
  const { applied } = record;
  if (intent !== "apply" || force || stack.settings.follow === false || applied?.fingerprint !== stack.fingerprint)
    return;
  if (digest(consumed) !== digest(applied.consumed)) return;
  const loop = rewrittenBy(record).length > 0 && loopThrough(record, [...(await ledger.stacks()).values()]);
  const onceMore = `or stop the rewriting. To apply it once more: ${shellCommand("holdfast", "sync", "--force", stack.path)}`;
  if (loop)
    throw new UserError(
      `stopped, because it and ${some(loop.stacks)} keep rewriting what the other reads: ${some(loop.inputs)}`,
      { hint: `Set \`follow: false\` for one of them, ${onceMore}` },
    );
  const echoes = endlessEchoes(applied);
  if (echoes.length > 0)
    throw new UserError(`stopped, because each of its runs is followed by a change to what it reads: ${some(echoes)}`, {
      hint: `Set \`follow: false\` for it, ${onceMore}`,
    });
}

/** The changed inputs of a stack and their writers, if its own applies have led to every one of those changes. */
export function loopThrough(own: StackRecord, all: StackRecord[]): { stacks: string[]; inputs: string[] } | undefined {
  const others = all.filter((other) => other.path !== own.path && rewrittenBy(other).length > 0);
  const reached = new Set([own]);
  // A set's iterator also visits what is added on the way.
  for (const writer of reached) for (const reader of others) if (feeds(writer, reader)) reached.add(reader);
  reached.delete(own);
  const changed = own.applied?.outside?.inputs.filter(({ seen }) => seen !== undefined) ?? [];
  const writers = changed.map((input) => [...reached].find((writer) => rewrites(writer, input))?.path);
  if (changed.length === 0 || !writers.every((path) => path !== undefined)) return undefined;
  return { stacks: [...new Set(writers)], inputs: changed.map(({ name }) => name) };
}

function feeds(writer: StackRecord, { applied }: StackRecord): boolean {
  if (rewrittenBy(writer).includes(OUTPUTS) && applied?.consumed[writer.path] !== undefined) return true;
  return applied?.outside?.inputs.some((input) => rewrites(writer, input)) === true;
}

/** Whether a stack has written an input in at least its last `times` runs. */
export function rewrites(
  writer: StackRecord,
  { source }: Pick<OutsideInput, "source">,
  times = MOST_REWRITES,
): boolean {
  const keys = rewrittenBy(writer, times);
  if (source.kind === "kubernetes") return keys.includes(keyOfObject(source.objects));
  return source.kind === "vault" && keys.includes(keyOf(`vault secret ${source.path.replace("/data/", "/")}`));
}

function rewrittenBy({ applied }: StackRecord, times = MOST_REWRITES): string[] {
  return Object.entries(applied?.outside?.rewrites ?? {}).flatMap(([key, runs]) => (runs >= times ? key : []));
}

function keyOfObject({ kind, namespace = "default", name }: Selection): string {
  return keyOf(`${kind} ${namespace}/${name}`);
}

function keyOf(name: string): string {
  return digest(name).slice(0, 10);
}
