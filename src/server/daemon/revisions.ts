import { existsSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { canonicalJson } from "../../base/digest.ts";
import { UserError } from "../../base/errors.ts";
import { shortRevision } from "../../base/words.ts";
import { noteHeldBack } from "../../checkout/held-back.ts";
import { type Checkout, openCheckout } from "../../checkout/in-place.ts";
import { dirtyInputs } from "../../fleet/dirty.ts";
import { loadSettings, SETTINGS_FILE } from "../../fleet/settings/load.ts";
import { patchedWorkTree } from "../../git/patched-tree.ts";
import { type Commit, openRepository } from "../../git/repository.ts";
import { revisionTree } from "../../git/revision-tree.ts";
import { collapseBetween } from "../../guard/collapse-git.ts";
import type { Ledger } from "../../ledger/ledger.ts";
import type { Clone } from "./clone.ts";
import type { DaemonContext } from "./context.ts";
import type { Pins } from "./pins.ts";

/** In the data directory while a run reads the clone, and so after a daemon that was killed in one. Its engine may live on. */
export const APPLYING_MARK = "applying";

/** The revision in force: the clone moved to it, as far as the pins allow, and read as a fleet. */
export class Revisions {
  checkout: Checkout | undefined;
  /** By stack, the inputs that differ from git in the clone. */
  dirty: ReadonlyMap<string, string[]> = new Map();
  readonly #clone: Clone;
  readonly #pins: Pins;
  readonly #log: DaemonContext["log"];
  readonly #path: string;
  readonly #mark: string;
  #enginesUnknown: boolean;
  /** Whether a move failed half way, so that the files may be part one revision's and part another's. */
  #torn = false;
  /** Runs in flight may still be using these. */
  readonly #formerLedgers: Ledger[] = [];

  constructor({ options, log }: DaemonContext, clone: Clone, pins: Pins) {
    this.#clone = clone;
    this.#pins = pins;
    this.#log = log;
    this.#path = options.path;
    this.#mark = join(options.data, APPLYING_MARK);
    this.#enginesUnknown = existsSync(this.#mark);
  }

  /** Whether there is a revision to run. */
  get usable(): boolean {
    return this.checkout !== undefined && !this.#torn;
  }

  required(): Checkout {
    if (this.checkout) return this.checkout;
    throw new UserError("no revision is in force yet", { hint: "the daemon's problems say why" });
  }

  /** Call it before an engine starts in the clone, and after it has ended. */
  updateMark(): void {
    if (this.#pins.any) writeFileSync(this.#mark, "");
    else if (!this.#enginesUnknown) rmSync(this.#mark, { force: true });
  }

  /** Puts back in force what the last daemon had. */
  async resume(commit: Commit): Promise<void> {
    // The files as they are say where the ledger is, and the ledger says which engines are still at work on them.
    await this.#clone
      .moveTo(commit.id, { keep: () => true })
      .then(async (heldBack) => {
        this.#pins.heldBack = heldBack;
        await this.reread();
      })
      .catch(() => {});
    await this.moveTo(commit);
  }

  /** Throws if a revision is not fit to be put in force. It reads only git's objects. */
  async vet({ id }: Commit): Promise<void> {
    const repo = await openRepository(this.#clone.place.top, this.#clone.place.env);
    const prefix = this.#path === "." ? "" : this.#path;
    const ours = { ...repo, root: join(repo.top, prefix), prefix };
    const tree = await revisionTree(ours, id);
    // Without it the fleet's root would be taken to be the repository's, with stacks that we were not asked to run.
    if (prefix !== "" && !tree.entry(SETTINGS_FILE)) {
      const good = this.checkout?.head.id;
      const isCollapse = good !== undefined && (await collapseBetween(ours, good, id));
      throw new UserError(`${shortRevision(id)} has no ${prefix}/${SETTINGS_FILE}`, {
        hint: `--path needs one${isCollapse ? `. To put back what was lost: holdfast restore --good ${good}` : ""}`,
      });
    }
    loadSettings(tree);
  }

  /** A revision that fails half way, as on a submodule or on its ledger's address, gives way to the last good one. */
  async moveTo({ id }: Commit): Promise<void> {
    await this.#findForeignEngines();
    const good = this.checkout?.head.id;
    await this.#checkOut(id).catch(async (error: unknown) => {
      if (this.#torn && good !== undefined && good !== id) await this.#checkOut(good);
      throw error;
    });
  }

  /** Moves the files that were held back for runs which have ended. The fleet was read as if they had moved already. */
  async releaseFiles(): Promise<void> {
    if (this.checkout && this.#pins.anyReleased) await this.#moveFiles(this.checkout.head.id);
    this.#torn = false;
  }

  /** Reads the files again: inputs that git does not track can change with no new revision. */
  async reread(): Promise<void> {
    const { top, env } = this.#clone.place;
    const heldBack = this.#pins.heldBack.map(({ path }) => path);
    const next = await openCheckout(join(top, this.#path), env, {
      read: async (repo) => patchedWorkTree(repo, await this.#clone.head(), heldBack),
    });
    const told = new Set(this.checkout?.fleet.warnings);
    for (const warning of next.fleet.warnings ?? []) if (!told.has(warning)) this.#log.warn(warning);
    const kept = this.checkout?.ledger;
    const same = kept !== undefined && canonicalJson(kept.address) === canonicalJson(next.ledger.address);
    if (same) await next.ledger.close();
    this.dirty = await dirtyInputs(next.repo, next.tree, next.fleet, env);
    if (kept && !same) this.#formerLedgers.push(kept);
    this.checkout = same ? { ...next, ledger: kept } : next;
  }

  /** Call it once every run has ended. */
  async close(): Promise<void> {
    this.updateMark();
    for (const ledger of [...this.#formerLedgers, this.checkout?.ledger]) await ledger?.close();
  }

  async #checkOut(commit: string): Promise<void> {
    await this.#moveFiles(commit);
    await this.reread();
    this.#torn = false;
  }

  async #moveFiles(commit: string): Promise<void> {
    const pins = this.#pins;
    const onBegin = (): void => {
      this.#torn = true;
    };
    pins.heldBack = await this.#clone.moveTo(commit, {
      keep: pins.any ? (file) => pins.holderOf(file) !== undefined : undefined,
      onBegin,
    });
    await noteHeldBack(join(this.#clone.place.top, ".git"), pins.heldBack);
  }

  async #findForeignEngines(): Promise<void> {
    try {
      const { checkout } = this;
      if (checkout) this.#pins.noteForeignEngines(checkout, await checkout.ledger.stacks());
      this.#enginesUnknown = false;
    } catch (error) {
      // Otherwise a ledger out of reach would keep out the revision that corrects its address.
      if (this.#enginesUnknown) throw error;
    }
  }
}
