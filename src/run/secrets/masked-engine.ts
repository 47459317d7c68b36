/**
 * The engine of a run. Each command learns the secrets that its output could quote before that output is shown, and
 * before its error reaches anyone. So no step of a run has to.
 */
import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { unlessBug } from "../../base/errors.ts";
import { Engine, type EngineOptions, type SavedPlan } from "../../engine/engine.ts";
import { EngineError } from "../../engine/errors.ts";
import type { Message } from "../../engine/formats/output.ts";
import type { Plan } from "../../engine/formats/plan.ts";
import { hasUnknownSecrets, withoutHelmMetadata } from "../../engine/formats/sensitive.ts";
import { type State, stateInFile } from "../../engine/formats/state.ts";
import { UNSAVED_STATE } from "../../engine/formats/state-files.ts";
import type { ClaimedRun } from "../context.ts";
import { sensitiveCalls } from "./code.ts";
import { learnFromPlan, learnFromState } from "./learn.ts";
import { learnFromDependencies, learnOutput } from "./upstream.ts";

/** What the current plan or apply has said. */
interface Heard {
  /** The texts in which a provider or a script can quote a value. */
  quotes: string[];
  /** Whether it got as far as a resource or a data source. Before that it has no value of theirs to quote. */
  reachedResources: boolean;
}

export class MaskedEngine extends Engine {
  readonly #run: ClaimedRun;
  readonly #environment: EngineOptions["environment"];
  #heard: Heard = { quotes: [], reachedResources: false };
  #opensEphemerals = false;
  #knowsUpstream: boolean | undefined;
  #shown: { file: string; plan: Plan } | undefined;
  /** The state that an apply left, for the caller that asks for it next. */
  #left: State | undefined;

  constructor(run: ClaimedRun, options: EngineOptions) {
    const onMessage = (message: Message): void => {
      this.#hear(message);
      options.onMessage(message);
    };
    super({ ...options, onMessage });
    this.#run = run;
    this.#environment = options.environment;
  }

  override async init(...args: Parameters<Engine["init"]>): Promise<void> {
    this.#knowsUpstream ??= await learnFromDependencies(this.#run, this);
    return super.init(...args);
  }

  override async plan(...args: Parameters<Engine["plan"]>): Promise<SavedPlan> {
    const { log, request } = this.#run;
    const { after, always } = request.stack.settings.hooks;
    this.#begin();
    log.pause();
    try {
      const saved = await super.plan(...args);
      // A plan with no changes is worth reading only if something is yet to be printed.
      if (log.hasWaiting || after.length + always.length > 0 || !this.#knowsUpstream) await this.show(saved.file);
      return saved;
    } catch (error) {
      await this.#learnFromFailedPlan();
      throw error;
    } finally {
      log.resume();
    }
  }

  override async show(file: string): Promise<Plan> {
    if (this.#shown?.file === file) return this.#shown.plan;
    const plan = await super.show(file);
    if (!this.#knowsUpstream) learnOutput(this.#run.log, plan.variables, { marked: false });
    await learnFromPlan(this.#run, plan);
    this.#shown = { file, plan };
    return plan;
  }

  override async showText(file: string): Promise<string> {
    await this.show(file);
    return this.#run.log.secrets.mask(withoutHelmMetadata(await super.showText(file)));
  }

  override async apply(...args: Parameters<Engine["apply"]>): Promise<void> {
    const { log } = this.#run;
    const plan = await this.show(args[0].file);
    const makesSecrets = hasUnknownSecrets(plan);
    const startedAt = Date.now();
    this.#begin();
    if (makesSecrets) log.pause();
    try {
      await super.apply(...args);
      this.#left = makesSecrets ? await this.#stateIfReadable() : undefined;
      if (this.#left) await learnFromState(this.#run, this.#left, plan);
      else if (makesSecrets) this.#withhold();
    } catch (error) {
      if (makesSecrets) await this.#learnFromFailedApply(error, plan, startedAt);
      throw error;
    } finally {
      log.resume();
    }
  }

  override async state(): Promise<State> {
    const state = this.#left ?? (await super.state());
    this.#left = undefined;
    await learnFromState(this.#run, state);
    return state;
  }

  async #learnFromFailedPlan(): Promise<void> {
    const { log, root, request } = this.#run;
    log.secrets.add(sensitiveCalls(root, request.stack));
    const plan = await this.latestPlan().catch(unlessBug);
    if (!plan && (this.#heard.reachedResources || !this.#knowsUpstream)) this.#withhold();
  }

  async #learnFromFailedApply(error: unknown, plan: Plan, startedAt: number): Promise<void> {
    // After an abrupt end, the backend may lack what the engine had made.
    const abrupt = error instanceof EngineError && error.abrupt;
    const state = abrupt ? this.#unsavedState(startedAt) : await this.#stateIfReadable();
    if (state) await learnFromState(this.#run, state, plan);
    else this.#withhold();
    this.#left = abrupt ? undefined : state;
  }

  #stateIfReadable(): Promise<State | undefined> {
    return super.state().catch(unlessBug);
  }

  #unsavedState(since: number): State | undefined {
    const file = join(this.#environment.places().working, UNSAVED_STATE);
    const isNew = (statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0) >= since;
    return isNew ? stateInFile(readFileSync(file, "utf8")) : undefined;
  }

  #begin(): void {
    this.#heard = { quotes: [], reachedResources: false };
    this.#left = undefined;
  }

  #hear({ type, text, address, diagnostic }: Message): void {
    this.#heard.reachedResources ||= (address ?? diagnostic?.address) !== undefined;
    this.#opensEphemerals ||= type.startsWith("ephemeral_");
    const said = diagnostic ? [diagnostic.summary, diagnostic.detail] : [];
    // The value of an ephemeral resource is in no plan and no state. Only a provider is given it.
    if (this.#opensEphemerals && diagnostic?.address) for (const one of said) this.#run.log.secrets.withhold(one);
    if (type === "text") said.push(text);
    if (type === "provision_progress") said.push(text.replace(/^.*?\): /, ""));
    this.#heard.quotes.push(...said);
  }

  /** Where the secrets cannot be learned, less is shown. */
  #withhold(): void {
    for (const text of this.#heard.quotes) this.#run.log.secrets.withhold(text);
  }
}
