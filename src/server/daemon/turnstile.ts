/** Lets many use the clone's files at once, or one change them. Whoever waits to change them goes before newcomers. */
export class Turnstile {
  readonly #users = new Set<Promise<unknown>>();
  #changed: Promise<unknown> = Promise.resolve();

  use<Result>(work: () => Promise<Result>): Promise<Result> {
    const result = this.#changed.then(work);
    const done: Promise<unknown> = Promise.allSettled([result]).then(() => this.#users.delete(done));
    this.#users.add(done);
    return result;
  }

  change<Result>(work: () => Promise<Result>): Promise<Result> {
    const result = Promise.all([this.#changed, ...this.#users]).then(work);
    this.#changed = Promise.allSettled([result]).then(() => undefined);
    return result;
  }
}
