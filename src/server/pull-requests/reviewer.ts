import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { z } from "zod";
import { failedAgain } from "../../base/backoff.ts";
import { canonicalJson, digest } from "../../base/digest.ts";
import { hintOf, messageOf, messageWithHint, UserError } from "../../base/errors.ts";
import { shorten } from "../../base/words.ts";
import type { Checkout } from "../../checkout/in-place.ts";
import { forgeOfRemote } from "../../forge/address.ts";
import type { Forge, MergeGroup, PullRequest } from "../../forge/forge.ts";
import { openForge } from "../../forge/open.ts";
import {
  ABANDONED_STATUS,
  type PlanReport,
  UNISOLATED_STATUS,
  unisolatedComment,
  unplannedComment,
} from "../../forge/plan-comment.ts";
import { publish } from "../../forge/publish.ts";
import { whyUntrusted } from "../../forge/trust.ts";
import type { EngineSlots } from "../../reconcile/engine-slots.ts";
import { Alarm } from "../daemon/alarm.ts";
import type { Clone } from "../daemon/clone.ts";
import { attempt, type DaemonContext } from "../daemon/context.ts";
import type { Revisions } from "../daemon/revisions.ts";
import { type JsonFile, jsonFile } from "../json-file.ts";
import { type FailedReview, problemOf, Unplannable, WorkerFailed } from "./failures.ts";
import type { Isolation } from "./isolation/isolation.ts";
import { openIsolation } from "./isolation/open.ts";
import { planPull } from "./plan-pull.ts";
import { whileOpen } from "./while-open.ts";

/** More than a comment shows, so that no secret is cut in two before it is masked. */
const ERROR_CHARS = 20_000;

/** `stacks` are those that the comment speaks of, and `basis` is a hash of all that it depends on. */
const reviewsSchema = z.record(z.string(), z.object({ stacks: z.array(z.string()), basis: z.string() }));
type Reviews = z.output<typeof reviewsSchema>;

/** What gets a status. Only a pull request has an author, and gets a comment too. */
type Reviewed = PullRequest | MergeGroup;

/**
 * Keeps a comment and a status on each open pull request to the followed branch, and a status on each entry of its merge
 * queue. It plans one at a time.
 */
export class Reviewer {
  readonly #context: DaemonContext;
  readonly #clone: Clone;
  readonly #revisions: Revisions;
  readonly #slots: EngineSlots;
  readonly #alarm: Alarm;
  readonly #file: JsonFile<Reviews>;
  /** By head commit. A forge that refuses the comment must not cost a plan at every poll. */
  #failed = new Map<string, FailedReview>();
  /** A plan that failed is made again after a restart, since its credentials or its servers may have been mended. */
  readonly #start = randomUUID();
  #opened: { address: string; forge: Forge } | undefined;

  constructor(
    context: DaemonContext,
    { clone, revisions, slots }: { clone: Clone; revisions: Revisions; slots: EngineSlots },
  ) {
    this.#slots = slots;
    this.#context = context;
    this.#clone = clone;
    this.#revisions = revisions;
    this.#alarm = new Alarm(context.signal);
    this.#file = jsonFile(join(context.options.data, "reviews.json"), reviewsSchema);
  }

  async run(): Promise<void> {
    const { signal, options } = this.#context;
    while (!signal.aborted) {
      await attempt(this.#context, "forge", () => this.#round());
      await this.#alarm.sleep(options.pollMs);
    }
  }

  look(): void {
    this.#alarm.ring();
  }

  /** `undefined` if there is no token. */
  forge({ fleet }: Checkout): Forge | undefined {
    const { options, signal } = this.#context;
    const found = forgeOfRemote(options.remote.url, fleet.settings.forge, options.env);
    const address = canonicalJson(found ?? null);
    if (address !== this.#opened?.address) this.#opened = found && { address, forge: openForge(found, signal) };
    return this.#opened?.forge;
  }

  async #round(): Promise<void> {
    const { checkout, usable } = this.#revisions;
    const forge = checkout && this.forge(checkout);
    this.#context.live.describe({ forge: forge !== undefined });
    if (!forge || !usable || !checkout.fleet.settings.serve.pullRequests) return;
    const { branch } = this.#clone;
    const pulls = (await forge.pullRequests()).filter(({ base }) => base === branch);
    let queueProblem: UserError | undefined;
    const queued =
      branch === undefined || pulls.length === 0
        ? []
        : await forge.mergeGroups(branch).catch((error: unknown) => {
            queueProblem = new UserError(`the merge queue: ${messageOf(error)}`);
            return [];
          });
    // The queue comes first: it drops an entry whose status is late.
    const open: Reviewed[] = [...queued, ...pulls];
    const before = this.#file.read() ?? {};
    const reviews = Object.fromEntries(Object.entries(before).filter(([id]) => open.some((pull) => idOf(pull) === id)));
    for (const pull of open) {
      const base = this.#revisions.required();
      const known = reviews[idOf(pull)];
      const failed = this.#failed.get(pull.head.commit);
      const current = known !== undefined && known.basis === this.#basisOf(pull, known.stacks, base);
      if (this.#context.signal.aborted || current || (failed && failed.until > Date.now())) continue;
      try {
        // However this review ends, it may have replaced the comment or the status of the last one.
        delete reviews[idOf(pull)];
        if (known) this.#file.write(reviews);
        const stacks = await this.#review(forge, pull, base);
        if (stacks) reviews[idOf(pull)] = { stacks, basis: this.#basisOf(pull, stacks, base) };
        this.#file.write(reviews);
        this.#failed.delete(pull.head.commit);
      } catch (error) {
        const failing = failedAgain(failed, messageOf(error), base.fleet.settings.serve.backoff);
        this.#failed.set(pull.head.commit, { ...failing, number: pull.number, hint: hintOf(error) });
      }
    }
    this.#failed = new Map([...this.#failed].filter(([commit]) => open.some(({ head }) => head.commit === commit)));
    const problem = queueProblem ?? problemOf([...this.#failed.values()]);
    if (problem) throw problem;
  }

  /**
   * Gives the stacks whose change on the base branch would put the comment out of date; `*` for any. It gives `undefined`
   * if the pull request changed or was closed meanwhile.
   */
  async #review(forge: Forge, pull: Reviewed, base: Checkout): Promise<string[] | undefined> {
    const { log, signal, options } = this.#context;
    const { number, head } = pull;
    // Someone who may merge has queued a merge group, so it is about to be applied, whoever wrote it.
    const distrust = "author" in pull ? await whyUntrusted(forge, pull, base.fleet.settings.forge) : undefined;
    if (distrust !== undefined) {
      log.info({ pullRequest: number, reason: distrust }, "pull request not planned");
      await forge.comment(number, unplannedComment(distrust));
      return [];
    }
    const isolation = await this.#isolationFor(forge, pull, base);
    if (!this.#failed.has(head.commit))
      await forge.setStatus(head.commit, { state: "pending", description: "Planning" }, { number });
    const report = await whileOpen(pull, { forge, pollMs: options.pollMs, signal }, (wanted) =>
      this.#plan(forge, pull, base, { isolation, signal: wanted }),
    );
    signal.throwIfAborted();
    if (!report) {
      log.info({ pullRequest: number, revision: head.commit }, "pull request plan abandoned");
      this.look();
      await forge.setStatus(head.commit, ABANDONED_STATUS, { number });
      return undefined;
    }
    await publish(forge, { number }, head.commit, report);
    const stacks = report.stacks.map(({ path }) => path);
    log.info({ pullRequest: number, revision: head.commit, stacks, error: report.error }, "pull request planned");
    return report.error === undefined && !report.stacks.some(({ state }) => state === "failed") ? stacks : ["*"];
  }

  /** Throws where plans cannot be isolated, after saying so on the pull request. */
  async #isolationFor(forge: Forge, pull: Reviewed, { fleet: { settings } }: Checkout): Promise<Isolation> {
    const { options, mask } = this.#context;
    const { data, remote, branch, path, runEnv: env } = options;
    const id = digest([remote.url, branch, path]).slice(0, 16);
    try {
      const isolation = openIsolation(options.plans, { data, id, env, settings, runsJobs: options.runner === "job" });
      await isolation.check();
      return isolation;
    } catch (error) {
      if (!this.#isNews(pull, error)) throw error;
      if ("author" in pull) await forge.comment(pull.number, unisolatedComment(mask(messageWithHint(error))));
      await forge.setStatus(pull.head.commit, UNISOLATED_STATUS, { number: pull.number });
      throw error;
    }
  }

  /** Throws if another try may do better, such as when a Job did not start. */
  async #plan(
    forge: Forge,
    pull: Reviewed,
    base: Checkout,
    { isolation, signal }: { isolation: Isolation; signal: AbortSignal },
  ): Promise<PlanReport> {
    const { options, log, mask } = this.#context;
    const { number, head } = pull;
    const site = { base, clone: this.#clone, directory: join(options.data, "review") };
    const onOutput = (text: string): void => log.debug({ pullRequest: number }, text.trimEnd());
    try {
      return await planPull(pull, { ...site, options: options.plans, isolation, slots: this.#slots, signal, onOutput });
    } catch (error) {
      const report = { revision: head.commit, stacks: [], error: mask(shorten(messageWithHint(error), ERROR_CHARS)) };
      if (error instanceof Unplannable) return report;
      if (error instanceof WorkerFailed && this.#isNews(pull, error))
        await publish(forge, { number }, head.commit, report);
      throw error;
    }
  }

  /** A failure is posted once, however often it is tried again. */
  #isNews(pull: Reviewed, error: unknown): boolean {
    return !this.#context.signal.aborted && this.#failed.get(pull.head.commit)?.reason !== messageOf(error);
  }

  #basisOf({ head }: Reviewed, stacks: string[], base: Checkout): string {
    const spoken = new Set(stacks);
    const fingerprints = base.fleet.stacks.filter(({ path }) => spoken.has(path)).map(({ fingerprint }) => fingerprint);
    const { plans } = this.#context.options;
    return digest([
      head.commit,
      base.fleet.settings,
      plans,
      spoken.has("*") ? [base.head.id, this.#start] : fingerprints,
    ]);
  }
}

function idOf(reviewed: Reviewed): string {
  return "author" in reviewed ? `${reviewed.number}` : reviewed.head.ref;
}
