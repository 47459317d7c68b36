import { UserError } from "../../base/errors.ts";
import { thisProcess } from "../../base/process-id.ts";
import type { Checkout } from "../../checkout/in-place.ts";
import { loadFleet } from "../../fleet/load.ts";
import type { Stack } from "../../fleet/stack.ts";
import { editedTree } from "../../git/edited-tree.ts";
import type { Claim } from "../../ledger/ledger.ts";
import type { FileChange } from "../../rules/patch.ts";
import type { Observation } from "../../rules/proof/observation.ts";
import { onTrial, onTrialInCopy } from "../../rules/proof/trial.ts";
import { observeStack, type Questions } from "../../run/observe.ts";
import { newRequest } from "../../run/request.ts";
import { environmentIn, type Watcher } from "../../runners/runner.ts";
import { commandSlots, type EngineSlots } from "../engine-slots.ts";

export interface ProofOptions extends Watcher {
  /** The daemon's. A command has `parallelism` of its own. */
  slots?: EngineSlots;
  /** The fleet's root in a copy of the work tree. Plans and edits are then made there. */
  copy?: string;
}

/** A string says why the stack could not be planned. */
export type Observed = Map<string, Observation | string>;

/** Plans a checkout's stacks as they are, and as they would be with edits. No plan is made twice. */
export class Prover {
  readonly #checkout: Checkout;
  readonly #watcher: Watcher;
  readonly #slots: EngineSlots;
  readonly #copy: string | undefined;
  readonly #known = new Map<string, Promise<Observation | string>>();

  constructor(checkout: Checkout, { slots, copy, ...watcher }: ProofOptions) {
    this.#checkout = checkout;
    this.#watcher = watcher;
    this.#copy = copy;
    this.#slots = slots ?? commandSlots(checkout.fleet.settings.parallelism);
  }

  /** The stacks whose fingerprints the changes move, as they are with them. */
  movedBy(changes: readonly FileChange[]): Stack[] {
    const { repo, tree, fleet, env } = this.#checkout;
    const edited = editedTree(tree, new Map(changes.map(({ path, after }) => [path, after])), repo.objectFormat);
    const fingerprints = new Map(fleet.stacks.map(({ path, fingerprint }) => [path, fingerprint]));
    const { stacks } = loadFleet(edited, { env, settings: fleet.settings });
    return stacks.filter(({ path, fingerprint }) => fingerprints.get(path) !== fingerprint);
  }

  async asTheyAre(stacks: readonly Stack[], ask: (stack: Stack) => Questions = () => ({})): Promise<Observed> {
    // Every plan must have ended before an error lets the files change under it.
    const plans = stacks.map(async (stack) => [stack.path, await this.#observe(stack, ask(stack))] as const);
    await Promise.allSettled(plans);
    if (this.#watcher.signal.aborted) throw new UserError("interrupted", { hint: "Nothing was written." });
    return new Map(await Promise.all(plans));
  }

  /** `stacks` are from `movedBy`. Their claims keep a sync from applying an edit that is only on trial. */
  async withChanges(
    changes: readonly FileChange[],
    stacks: readonly Stack[],
    ask: (stack: Stack) => Questions,
  ): Promise<Observed> {
    const plan = (): Promise<Observed> => this.asTheyAre(stacks, ask);
    if (this.#copy) return onTrialInCopy(this.#copy, changes, plan);
    const claims: Claim[] = [];
    try {
      for (const { path } of stacks) {
        const claim = await this.#checkout.ledger.claim(path, thisProcess());
        if (!("heldBy" in claim)) claims.push(claim);
        else throw new UserError(`another Holdfast is running ${path}: ${claim.heldBy}`, { hint: "Try again." });
      }
      return await onTrial(this.#checkout, changes, plan);
    } finally {
      await Promise.all(claims.map((claim) => claim.release()));
    }
  }

  #observe(stack: Stack, questions: Questions): Promise<Observation | string> {
    const { revision, fleet } = this.#checkout;
    const key = JSON.stringify([stack.path, stack.fingerprint, questions]);
    const observe = async (): Promise<Observation | string> => {
      if (stack.error !== undefined) return stack.error;
      const request = newRequest({ intent: "preview", stack, revision, settings: fleet.settings });
      const place = this.#copy && { root: this.#copy, inCopy: true };
      return observeStack(request, { ...environmentIn(this.#checkout, this.#watcher), ...place }, questions);
    };
    const observation =
      this.#known.get(key) ??
      new Promise((resolve, reject) => this.#slots.request("preview", () => observe().then(resolve, reject)));
    this.#known.set(key, observation);
    return observation;
  }
}
