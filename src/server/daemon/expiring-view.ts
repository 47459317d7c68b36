const LASTS_MS = 10 * 60_000;

/** Holds a view with its credentials and connections, and says when it is time to sign in anew. */
export class ExpiringView<View extends { close(): Promise<void> }> {
  #open: { view: View; since: number } | undefined;

  /** The latest, expired or not. */
  get latest(): View | undefined {
    return this.#open?.view;
  }

  /** The latest, unless it has expired. Give a shorter time after a failure, which new credentials may mend. */
  unlessExpired(lastsMs = LASTS_MS): View | undefined {
    return this.#open && Date.now() - this.#open.since < lastsMs ? this.#open.view : undefined;
  }

  /** Takes `view` at once, and then closes the one before. */
  async replace(view: View): Promise<void> {
    const before = this.latest;
    this.#open = { view, since: Date.now() };
    await before?.close();
  }
}
