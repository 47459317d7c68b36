/**
 * Which stacks may take their change now. It is pure, and keeps no memory of its own: a halt or a wait follows from the
 * ledger, so it outlasts any restart and ends with the commit that ends its cause. Make a new one when the facts change.
 */
import { canonicalJson } from "../../base/digest.ts";
import type { Checkout } from "../../checkout/in-place.ts";
import { nameOfWave, waveOf } from "../../fleet/settings/rollout.ts";
import type { Stack } from "../../fleet/stack.ts";
import type { Records } from "../../ledger/ledger.ts";
import type { RolloutRules } from "../../ledger/strictness.ts";
import { consumedBy, isOnlyHealing, workLeftIn } from "../../run/changes.ts";
import { changeBeyondGit } from "../../run/input-versions.ts";
import type { Gate, RolloutFacts } from "./gate.ts";
import { halts } from "./halt.ts";
import { roomFor } from "./pace.ts";
import { type SharedChange, sharedChanges } from "./shared-changes.ts";
import { Waves } from "./waves.ts";

export class Rollout {
  readonly #facts: RolloutFacts;
  // Each is worked out when first needed, which in a quiet fleet is never.
  #changes: Map<string, SharedChange[]> | undefined;
  #halts: Map<string, Gate> | undefined;
  #waves: Waves | undefined;
  readonly #former = new Map<string, Rollout>();

  constructor(facts: RolloutFacts) {
    this.#facts = facts;
  }

  /** For a stack that has work left. One that the change has reached already may always try again. */
  gateOf(stack: Stack, now: number): Gate | undefined {
    for (const former of stack.kept?.formerRollouts ?? []) {
      const gate = this.#under(former).#ownGateOf(stack, now);
      if (!gate || (gate.state === "blocked" && this.#isNewInWave(stack))) continue;
      return { ...gate, former, reasons: [...gate.reasons, stack.kept?.reason ?? ""] };
    }
    return this.#ownGateOf(stack, now);
  }

  #ownGateOf(stack: Stack, now: number): Gate | undefined {
    const { records } = this.#facts;
    const record = records.get(stack.path);
    // A heal that was held takes no change from git.
    if (wasReached(stack, records) || (record && isOnlyHealing(stack, record, consumedBy(stack, records))))
      return undefined;
    const anyBroken = (): boolean => [...records.values()].some(({ breakage }) => breakage);
    this.#halts ??= halts(anyBroken() ? this.#changesByStack() : new Map(), this.#facts);
    const broken = this.#changes?.get(stack.path)?.filter((change) => change.broken.length > 0) ?? [];
    return this.#halts.get(stack.path) ?? this.#inWaves()?.gateOf(stack.path, broken, now);
  }

  /** Why a stack may not start while those in `applying` are at work. */
  whyNoRoom(stack: Stack, applying: readonly string[], parallelism: number): string | undefined {
    const reasons = this.#allFor([stack]).map((rollout) => rollout.#whyNoOwnRoom(stack, applying, parallelism));
    return reasons.find((reason) => reason !== undefined);
  }

  #whyNoOwnRoom({ path }: Stack, applying: readonly string[], parallelism: number): string | undefined {
    if (applying.length === 0) return undefined;
    const { maxFailures, waves } = this.#facts.fleet.settings.rollout;
    const changes = this.#facts.records.get(path)?.applied ? this.#changesByStack() : undefined;
    for (const change of changes?.get(path) ?? []) {
      const taking = applying.filter((other) => changes?.get(other)?.includes(change));
      if (taking.length >= roomFor(change, { parallelism, maxFailures }) && taking.length < parallelism)
        return `waits for the first stacks that take the change to ${change.input}`;
    }
    const wave = this.#inWaves()?.numberOf(path) ?? 0;
    const limit = waves[wave]?.parallelism ?? Infinity;
    const isFull = applying.filter((other) => this.#inWaves()?.numberOf(other) === wave).length >= limit;
    return isFull ? `waits for its turn in ${nameOfWave(waves, wave)}` : undefined;
  }

  /** The stacks whose health these ones go by. */
  watchedBy(paths: string[]): string[] {
    const all = this.#allFor(this.#facts.fleet.stacks);
    return [...new Set(all.flatMap((rollout) => rollout.#inWaves()?.watchedBy(paths) ?? []))];
  }

  /** The inputs whose new versions a stack has yet to take. */
  changedInputsOf(path: string): string[] {
    return (this.#changesByStack().get(path) ?? []).map(({ input }) => input);
  }

  /** Each gate that some stack stands at. */
  gates(now: number): Gate[] {
    const { fleet, records } = this.#facts;
    const hasWork = (stack: Stack): boolean => workLeftIn(stack, records).length > 0;
    return fleet.stacks.filter(hasWork).flatMap((stack) => this.gateOf(stack, now) ?? []);
  }

  /** This rollout, and those under the former settings that these stacks keep. */
  #allFor(stacks: Stack[]): Rollout[] {
    const former = new Set(stacks.flatMap(({ kept }) => kept?.formerRollouts ?? []));
    return [this, ...new Set([...former].map((rules) => this.#under(rules)))];
  }

  #under(rollout: RolloutRules): Rollout {
    const { fleet } = this.#facts;
    const key = canonicalJson(rollout);
    const settings = { ...fleet.settings, rollout };
    const known = this.#former.get(key) ?? new Rollout({ ...this.#facts, fleet: { ...fleet, settings } });
    this.#former.set(key, known);
    return known;
  }

  /** The former waves would put a new stack last, where it would wait for the stacks that now wait for it. */
  #isNewInWave({ path }: Stack): boolean {
    const { waves } = this.#facts.fleet.settings.rollout;
    return !this.#facts.records.get(path)?.applied && waveOf(waves, path) < waves.length;
  }

  #changesByStack(): Map<string, SharedChange[]> {
    this.#changes ??= sharedChanges(this.#facts);
    return this.#changes;
  }

  #inWaves(): Waves | undefined {
    if (this.#facts.fleet.settings.rollout.waves.length > 0) this.#waves ??= new Waves(this.#facts);
    return this.#waves;
  }
}

/** The rollout as the ledger has it, for a command that starts nothing. */
export async function rolloutIn({ fleet, revision, ledger }: Checkout, known?: Records): Promise<Rollout> {
  const [records, { rolloutApprovals = [] }] = await Promise.all([known ?? ledger.stacks(), ledger.fleet()]);
  return new Rollout({ fleet, revision: revision.id, records, approvals: rolloutApprovals });
}

/** With the same files but a newer secret or newer outputs, it would be no retry. */
function wasReached(stack: Stack, records: RolloutFacts["records"]): boolean {
  const { attempted, applied } = records.get(stack.path) ?? {};
  if (attempted?.fingerprint !== stack.fingerprint) return false;
  return attempted.beyondGit === changeBeyondGit(stack, applied, consumedBy(stack, records));
}
