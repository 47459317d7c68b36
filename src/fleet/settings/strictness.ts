/** Compares and combines the settings that restrict an apply. All of it is pure. */
import { canonicalJson } from "../../base/digest.ts";
import { wildcard } from "../../base/wildcard.ts";
import { some } from "../../base/words.ts";
import type { FleetStrictness, RolloutRules, Strictness, StrictnessRecord } from "../../ledger/strictness.ts";
import { matchesStack } from "../globs.ts";
import type { Stack } from "../stack.ts";
import { splitId } from "../stack-id.ts";
import type { Settings } from "./schema.ts";

const LOOSEST_FIRST: Strictness["apply"][] = ["auto", "approve", "manual"];

export function strictnessOf({ guard, stacks, rollout }: Settings): FleetStrictness {
  const { maxDestroy, destroyBudget, protect, disposable, policy } = guard;
  const modes = stacks.flatMap(({ match, apply, deployments = {} }) => [
    ...(apply ? [{ match, apply }] : []),
    ...Object.entries(deployments).flatMap(([deployment, own]) =>
      own.apply ? { match, deployment, apply: own.apply } : [],
    ),
  ]);
  const policies = policy === undefined ? [] : [policy];
  return { maxDestroy, destroyBudget, protect, disposable, policies, rollouts: [rollout], modes };
}

export function strictnessFor({ modes, ...guard }: FleetStrictness, path: string): Strictness {
  const name = splitId(path).deployment;
  const mode = modes.findLast(({ match, deployment = name }) => deployment === name && matchesStack(match, path));
  return { ...guard, apply: mode?.apply ?? "auto" };
}

export function stricterOf(a: Strictness, b: Strictness): Strictness {
  const inBoth = [...covered(a.disposable, b.disposable), ...covered(b.disposable, a.disposable)];
  return {
    apply: stricterMode(a.apply, b.apply),
    maxDestroy: Math.min(a.maxDestroy, b.maxDestroy),
    destroyBudget: Math.min(a.destroyBudget, b.destroyBudget),
    protect: distinct([...a.protect, ...b.protect]),
    disposable: distinct(inBoth),
    policies: distinct([...a.policies, ...b.policies]),
    rollouts: [...droppedRollouts(a, b), ...(b.rollouts ?? [])],
  };
}

/** What `before` restricts and `after` does not, in words. Empty if nothing was loosened. */
export function loosened(before: Strictness, after: Strictness): string[] {
  const unprotected = uncovered(before.protect, after.protect);
  const disposable = uncovered(after.disposable, before.disposable);
  return [
    stricterMode(before.apply, after.apply) !== after.apply && `apply: ${before.apply}`,
    before.maxDestroy < after.maxDestroy && `maxDestroy: ${before.maxDestroy}`,
    before.destroyBudget < after.destroyBudget && `destroyBudget: ${before.destroyBudget}`,
    unprotected.length > 0 && `protect: ${some(unprotected)}`,
    disposable.length > 0 && `not disposable: ${some(disposable)}`,
    before.policies.some((policy) => !after.policies.includes(policy)) && "policy",
    droppedRollouts(before, after).length > 0 && "rollout",
  ].filter((words) => words !== false);
}

/** The stack under `strictness`, or with `undefined` under the fleet's present settings alone. */
export function stackUnder(stack: Stack, strictness: Strictness | undefined, now: FleetStrictness): Stack {
  const { kept, ...plain } = stack;
  const declared = kept?.declared ?? stack.settings.apply;
  if (!strictness) return kept ? { ...plain, settings: { ...stack.settings, apply: declared } } : stack;
  const { apply, policies, rollouts: _all, ...guard } = strictness;
  const what = loosened(strictness, strictnessFor(now, stack.path)).join("; ");
  return {
    ...plain,
    settings: { ...stack.settings, apply: stricterMode(apply, declared) },
    kept: {
      guard,
      declared,
      formerPolicies: policies.filter((policy) => !now.policies.includes(policy)),
      formerRollouts: droppedRollouts(strictness, now),
      reason: `the settings were loosened while this change was unapplied, so the old ones count for it (${what})`,
    },
  };
}

/** The settings that a run of this stack is judged by. */
export function settingsFor({ kept }: Stack, settings: Settings): Settings {
  return kept ? { ...settings, guard: { ...settings.guard, ...kept.guard } } : settings;
}

/** Those of `before` that restrict something which none of `after` does. */
function droppedRollouts(before: Pick<Strictness, "rollouts">, after: Pick<Strictness, "rollouts">): RolloutRules[] {
  return before.rollouts?.filter((old) => !after.rollouts?.some((now) => isAsStrict(now, old))) ?? [];
}

function isAsStrict(now: RolloutRules, old: RolloutRules): boolean {
  const keepsWaves = old.waves.every(({ match, soak, parallelism = Infinity }, index) => {
    const wave = now.waves[index];
    if (!wave || canonicalJson(distinct(wave.match)) !== canonicalJson(distinct(match))) return false;
    return wave.soak >= soak && (wave.parallelism ?? Infinity) <= parallelism;
  });
  return keepsWaves && now.maxFailures <= old.maxFailures;
}

function stricterMode(a: Strictness["apply"], b: Strictness["apply"]): Strictness["apply"] {
  return LOOSEST_FIRST.indexOf(a) > LOOSEST_FIRST.indexOf(b) ? a : b;
}

/** The patterns that match nothing beyond what one of `others` matches, as `aws_s3_*` is covered by `aws_*`. */
function covered(patterns: string[], others: string[]): string[] {
  const tests = others.map(wildcard);
  return patterns.filter((pattern) => tests.some((test) => test.test(pattern)));
}

function uncovered(patterns: string[], others: string[]): string[] {
  const inside = covered(patterns, others);
  return patterns.filter((pattern) => !inside.includes(pattern));
}

/** The `apply` mode of a stack that is gone from git. */
export function lastModeOf(path: string, record: StrictnessRecord | undefined): Strictness["apply"] | undefined {
  const kept = record?.kept.find(({ stacks }) => Object.hasOwn(stacks, path))?.strictness;
  return (kept ?? (record && strictnessFor(record.latest, path)))?.apply;
}

function distinct(items: string[]): string[] {
  return [...new Set(items)].sort();
}
