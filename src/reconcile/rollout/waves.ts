/** A wave takes a change once those before it have it, are healthy, and have stayed so for their soak. */
import { digest } from "../../base/digest.ts";
import { some } from "../../base/words.ts";
import { nameOfWave, type Wave, waveOf } from "../../fleet/settings/rollout.ts";
import type { Stack } from "../../fleet/stack.ts";
import { healthOf, unprovenIn } from "../../ledger/health.ts";
import { isShared, type OutsideInput } from "../../ledger/outside-inputs.ts";
import { workLeftIn } from "../../run/changes.ts";
import { covers, type Gate, type RolloutFacts, upToDateAt } from "./gate.ts";
import type { SharedChange } from "./shared-changes.ts";

/** The stacks of one wave, as later waves see them. */
interface Standing {
  /** Those that have a change yet to take. */
  behind: string[];
  /** The others, the latest first. */
  applied: AppliedStack[];
  /** By `readKey`, one of them that has read that version of an outside input, and knows of no newer one. */
  readers: Map<string, string>;
}

interface AppliedStack {
  path: string;
  at: number;
  /** Whether it has Kubernetes objects. A stack without any counts as healthy from its apply on. */
  hasHealth: boolean;
  /** Since when it has been healthy, or else what it is. */
  healthy: number | string;
  /** The workloads that were unwell, and no longer run what was applied. */
  replaced?: string[] | undefined;
}

type Wait = Pick<Gate, "passing" | "until"> & { why: string };

/** Each order that counts: the present one, and those that stacks keep from before a loosening. Empty with no waves. */
export function ordersIn({ settings, stacks }: RolloutFacts["fleet"]): Wave[][] {
  const all = new Set([settings.rollout, ...stacks.flatMap(({ kept }) => kept?.formerRollouts ?? [])]);
  return [...all].map(({ waves }) => waves).filter((waves) => waves.length > 0);
}

/** These stacks, and those of the waves before them. */
export function withEarlierWaves(fleet: RolloutFacts["fleet"], paths: string[]): string[] {
  const earlier = ordersIn(fleet).flatMap((waves) => {
    const last = paths.reduce((most, path) => Math.max(most, waveOf(waves, path)), 0);
    return fleet.stacks.map(({ path }) => path).filter((path) => waveOf(waves, path) < last);
  });
  return [...new Set([...paths, ...earlier])];
}

export class Waves {
  readonly #facts: RolloutFacts;
  readonly #numbers: Map<string, number>;
  readonly #standings = new Map<number, Standing>();

  constructor(facts: RolloutFacts) {
    const { stacks, settings } = facts.fleet;
    this.#facts = facts;
    this.#numbers = new Map(stacks.map(({ path }) => [path, waveOf(settings.rollout.waves, path)]));
  }

  numberOf(path: string): number {
    return this.#numbers.get(path) ?? 0;
  }

  /** `broken` has those of the stack's changes that have failed somewhere. */
  gateOf(path: string, broken: SharedChange[], now: number): Gate | undefined {
    const { fleet, records, approvals, revision } = this.#facts;
    const { waves } = fleet.settings.rollout;
    const own = this.numberOf(path);
    for (let wave = 0; wave < own; wave++) {
      const wait = this.#failedAndRemoved(wave, broken) ?? this.#waitFor(wave, path, now);
      if (!wait) continue;
      const id = digest([nameOfWave(waves, own), revision]).slice(0, 12);
      const record = records.get(path);
      // An outside input can change with no new revision, and nobody has approved that.
      const changedAt = record?.applied?.outside?.changedAt ?? "";
      if (approvals.some((one) => one.id === id && covers(one, record) && changedAt <= one.at)) return undefined;
      const { why, ...when } = wait;
      const reasons = [`waits for ${nameOfWave(waves, wave)}: ${why}`];
      const cause = { wave: own, awaited: wave };
      return { state: "blocked", reasons, approval: { id }, subject: nameOfWave(waves, own), cause, ...when };
    }
    return undefined;
  }

  /** The stacks whose health these ones go by. */
  watchedBy(paths: string[]): string[] {
    const { fleet, records } = this.#facts;
    return fleet.settings.rollout.waves.flatMap((_wave, wave) => {
      const later = paths.filter((path) => this.numberOf(path) > wave);
      if (later.length === 0) return [];
      const since = later.reduce((least, path) => Math.min(least, upToDateAt(records.get(path))), Infinity);
      return this.#appliedSince(wave, since).flatMap(({ path, hasHealth }) => (hasHealth ? path : []));
    });
  }

  /** To delete or rename the stack that a change has broken does not mend the change. */
  #failedAndRemoved(wave: number, changes: SharedChange[]): Wait | undefined {
    const { fleet, records } = this.#facts;
    for (const { input, broken } of changes) {
      const gone = broken.filter(
        (path) =>
          !this.#numbers.has(path) &&
          records.get(path)?.breakage?.open &&
          waveOf(fleet.settings.rollout.waves, path) === wave,
      );
      if (gone.length > 0) return { why: `the change to ${input} has failed in ${some(gone)}, now gone from git` };
    }
    return undefined;
  }

  #waitFor(wave: number, path: string, now: number): Wait | undefined {
    const { fleet, records, healthIsCurrent = () => true } = this.#facts;
    const { behind, readers } = this.#standingOf(wave);
    if (behind.length > 0) return { why: `${some(behind)} ${behind.length > 1 ? "have" : "has"} yet to converge` };
    // Its own probe may have failed, or not have been recorded yet.
    for (const input of records.get(path)?.applied?.outside?.inputs ?? []) {
      const unaware = input.seen && readers.get(readKey(input));
      if (unaware) return { why: `${unaware} has yet to take the new version of ${input.name}` };
    }

    const ahead = this.#appliedSince(wave, upToDateAt(records.get(path)));
    const unwell = ahead.flatMap((one) => (typeof one.healthy === "string" ? `${one.path} is ${one.healthy}` : []));
    if (unwell.length > 0) return { why: some(unwell, 1), passing: true };
    for (const { path: other, replaced = [] } of ahead)
      if (replaced.length > 0)
        return { why: `${other} became healthy only after a change outside git to ${some(replaced)}` };
    const since = ahead.reduce((latest, { healthy }) => Math.max(latest, Number(healthy)), 0);
    const until = since + (fleet.settings.rollout.waves[wave]?.soak ?? 0);
    const end = (): string => new Date(Math.ceil(until / 1000) * 1000).toISOString().replace(".000", "");
    if (since > 0 && until > now) return { why: `its soak ends at ${end()}`, passing: true, until };
    const isStale = ahead.some((one) => one.hasHealth && !healthIsCurrent(one.path));
    return isStale ? { why: "its health is being checked", passing: true } : undefined;
  }

  /** What a wave took before a stack's last apply is no part of the change that the stack waits with. */
  #appliedSince(wave: number, time: number): AppliedStack[] {
    const { applied } = this.#standingOf(wave);
    const end = applied.findIndex(({ at }) => at <= time);
    return end < 0 ? applied : applied.slice(0, end);
  }

  #standingOf(wave: number): Standing {
    const known = this.#standings.get(wave);
    if (known) return known;
    const standing: Standing = { behind: [], applied: [], readers: new Map() };
    for (const stack of this.#facts.fleet.stacks.filter(({ path }) => this.numberOf(path) === wave)) {
      const applied = this.#asApplied(stack);
      if (applied) standing.applied.push(applied);
      else if (this.#isAwaited(stack)) standing.behind.push(stack.path);
      if (!applied || stack.settings.follow === false || !this.#isAwaited(stack)) continue;
      for (const input of this.#facts.records.get(stack.path)?.applied?.outside?.inputs ?? [])
        if (isShared(input)) standing.readers.set(readKey(input), stack.path);
    }
    standing.applied.sort((a, b) => b.at - a.at);
    this.#standings.set(wave, standing);
    return standing;
  }

  /** A stack that only a person applies keeps nobody waiting, until a person sets out to apply it. */
  #isAwaited(stack: Stack): boolean {
    if (stack.settings.apply !== "manual") return true;
    const { records, isAskedFor } = this.#facts;
    const { attempted, lastAttempt, journal } = records.get(stack.path) ?? {};
    const wasStopped = lastAttempt?.fingerprint === stack.fingerprint && lastAttempt.state !== "pending";
    const hasBegun = attempted !== undefined || journal?.intent === "apply";
    return hasBegun || wasStopped || isAskedFor?.(stack) === true;
  }

  #asApplied(stack: Stack): AppliedStack | undefined {
    const { records } = this.#facts;
    const { path, error } = stack;
    const record = records.get(path);
    if (!record?.applied || error !== undefined || workLeftIn(stack, records).length > 0) return undefined;
    const at = Date.parse(record.applied.at);
    if (!record.applied.kubernetes) return { path, at, hasHealth: false, healthy: at };
    const { status, reasons, since } = healthOf(record);
    const what = [status === "unknown" ? "of unknown health" : status, ...reasons.slice(0, 1)].join(": ");
    const healthy = status === "healthy" ? Date.parse(since ?? record.applied.at) : what;
    return { path, at, hasHealth: true, healthy, replaced: unprovenIn(record)?.replaced };
  }
}

function readKey({ name, server, read }: OutsideInput): string {
  return JSON.stringify([name, server, read]);
}
