import { decode, Entries } from "./entries.ts";
import { archivedForm, clipLog, listedForm, storedForm, withoutChanges } from "./history/clip.ts";
import {
  KEPT_IN_ARCHIVE,
  KEPT_IN_FULL,
  kindOf,
  newestFirst,
  repeatedBy,
  repeatOf,
  surplus,
} from "./history/retention.ts";
import type { RunRecord, RunSummary } from "./records.ts";
import type { Store } from "./store.ts";

export const KEPT_FORGOTTEN_STACKS = 100;
const READS_AT_ONCE = 20;

export interface RunFilter {
  stack?: string | string[] | undefined;
  limit?: number | undefined;
}

export interface RunSearch extends RunFilter {
  /** Only runs that are older than the one with this id, which need not exist any more. */
  before?: string | undefined;
  wanted?: ((run: RunSummary) => boolean) | undefined;
}

interface StoredRun {
  run: RunRecord;
  log: string;
}

interface RunList {
  runs: RunSummary[];
  /** The ids in the stack's archive, newest first. */
  archived?: string[];
}

/**
 * Past runs. Each stack has a short list of summaries, so that neither listing nor pruning reads any log, and an archive
 * of its older applies, which is read only when a question reaches that far back.
 */
export class History {
  readonly #store: Store;
  readonly #lists: Entries<RunList>;
  readonly #archives: Entries<{ runs: RunRecord[] }>;

  constructor(store: Store) {
    this.#store = store;
    this.#lists = new Entries<RunList>(store, "history", () => ({ runs: [] }));
    this.#archives = new Entries<{ runs: RunRecord[] }>(store, "archive", () => ({ runs: [] }));
  }

  /** A run is listed before it is stored and removed before it is unlisted, so a kill leaves none that nothing names. */
  async put(given: RunRecord, log: string): Promise<void> {
    const { stack, id } = given;
    const list = await this.#lists.get(stack);
    if (list.archived?.includes(id)) return void (await this.#archive(stack, [given]));
    const { run, repeated } = await this.#withRepeats(given, list.runs);

    const listed = (runs: RunSummary[]): RunSummary[] =>
      [listedForm(run), ...runs.filter((one) => one.id !== id && one.id !== repeated?.id)].sort(newestFirst);
    const old = surplus(listed(list.runs), KEPT_IN_FULL);
    const worthKeeping = old.filter((one) => KEPT_IN_ARCHIVE[kindOf(one)] > 0);
    const inFull = await Promise.all(
      worthKeeping.map(async (one) => (one.id === id ? run : (await this.#read(one)).run)),
    );
    const archived = inFull.length > 0 ? await this.#archive(stack, inFull, { keepsOwn: true }) : undefined;
    const dropped = new Set([...old, ...(repeated ? [repeated] : [])].map((one) => one.id));
    for (const gone of dropped) await this.#store.remove("run", gone);
    await this.#lists.update(stack, (now) => ({
      runs: listed(now.runs).filter((one) => !dropped.has(one.id)),
      archived: archived ?? now.archived,
    }));
    if (dropped.has(id)) return;
    const text = JSON.stringify({ run: storedForm(run), log: clipLog(log) } satisfies StoredRun);
    if (await this.#store.swap("run", id, undefined, text)) return;
    await this.#store.swap("run", id, (await this.#store.get("run", id))?.version, text);
  }

  /** The next `put` drops those that are too many. */
  async move(from: string, to: string): Promise<void> {
    const renamed = <Run extends RunSummary>(runs: Run[]): Run[] => runs.map((run) => ({ ...run, stack: to }));
    const moved = renamed((await this.#lists.get(from)).runs);
    const archived = await this.#archive(to, renamed((await this.#archives.get(from)).runs));
    await this.#lists.update(to, ({ runs }) => ({
      runs: [...runs, ...moved.filter(({ id }) => !runs.some((run) => run.id === id))].sort(newestFirst),
      archived: archived.length > 0 ? archived : undefined,
    }));
    for (const { id } of moved) {
      const entry = await this.#store.get("run", id);
      if (!entry) continue;
      const stored = decode<StoredRun>(this.#store, "run", entry);
      await this.#store.swap(
        "run",
        id,
        entry.version,
        JSON.stringify({ ...stored, run: { ...stored.run, stack: to } }),
      );
    }
    await this.#store.remove("archive", from);
    await this.#store.remove("history", from);
  }

  async stacks(): Promise<string[]> {
    return (await this.#store.list("history")).map(({ key }) => key).sort();
  }

  /** It reads an archive once it has reached one of its runs, and keeps of it only those that may be listed. */
  async list({ stack: stacks, limit = Infinity, before, wanted = () => true }: RunSearch = {}): Promise<RunSummary[]> {
    const runs: RunSummary[] = [];
    const isEarlier = ({ id }: { id: string }): boolean => before === undefined || id < before;
    const archives = new Map<string, RunSummary[]>();
    for (const { stack, id, summary } of (await this.#index(stacks)).filter(isEarlier)) {
      if (runs.length >= limit) break;
      if (!summary && !archives.has(stack)) {
        const archived = (await this.#archives.get(stack)).runs.filter(isEarlier).map(listedForm);
        archives.set(stack, archived.filter(wanted));
      }
      const run = summary ?? archives.get(stack)?.find((one) => one.id === id);
      if (run && wanted(run)) runs.push(listedForm(run));
    }
    return runs;
  }

  /** Newest first, with their plans. It reads on only as far as the caller does, and nothing that is not `wanted`. */
  async *inFull(
    stack: RunFilter["stack"],
    wanted: (run: RunSummary) => boolean = () => true,
  ): AsyncIterable<RunRecord> {
    const index = (await this.#index(stack)).filter(({ summary }) => !summary || wanted(summary));
    const archiveOf = this.#archiveReader();
    for (let next = 0; next < index.length; next += READS_AT_ONCE) {
      const reads = index
        .slice(next, next + READS_AT_ONCE)
        .map(async ({ stack, id, summary }) =>
          summary ? (await this.#read(summary)).run : (await archiveOf(stack)).get(id),
        );
      for (const run of await Promise.all(reads)) if (run && wanted(run)) yield run;
    }
  }

  /** The id of an earlier repeat leads to the entry that stands for it. */
  async get(id: string): Promise<StoredRun | undefined> {
    const stored = await this.#stored(id);
    if (stored) return stored;
    for (const [stack, { runs, archived }] of await this.#lists.all()) {
      const listed = runs.find((run) => run.id === id || run.earlier?.some((repeat) => repeat.id === id));
      if (listed) return this.#read(listed);
      const run = archived?.includes(id) && (await this.#archives.get(stack)).runs.find((one) => one.id === id);
      if (run) return { run, log: "" };
    }
    return undefined;
  }

  /**
   * History outlives a stack's record, but only for the stacks that were last active. Those that were only ever
   * previewed are counted apart.
   */
  async prune(known: ReadonlySet<string>): Promise<void> {
    const strays = [...(await this.#lists.all())]
      .filter(([stack]) => !known.has(stack))
      .sort(([, a], [, b]) => ((a.runs[0]?.id ?? "") < (b.runs[0]?.id ?? "") ? 1 : -1));
    const room = { looked: KEPT_FORGOTTEN_STACKS, ran: KEPT_FORGOTTEN_STACKS };
    for (const [stack, { runs }] of strays) {
      if (--room[runs.every((run) => kindOf(run) === "look") ? "looked" : "ran"] >= 0) continue;
      for (const { id } of runs) await this.#store.remove("run", id);
      await this.#store.remove("archive", stack);
      await this.#store.remove("history", stack);
    }
  }

  async #withRepeats(run: RunRecord, listed: RunSummary[]): Promise<{ run: RunRecord; repeated?: RunSummary }> {
    const same = listed.find(({ id }) => id === run.id);
    if (same) return { run: { repeats: same.repeats, earlier: same.earlier, ...run } };
    const repeated = repeatedBy(listedForm(run), listed);
    if (!repeated) return { run };
    // The first failure may have done part of its plan, which its repeats no longer have.
    const plan = kindOf(repeated) === "partial" ? (await this.#read(repeated)).run.plan : run.plan;
    return { run: { ...run, ...repeatOf(repeated), plan }, repeated };
  }

  /** Gives the ids that the archive then has. With `keepsOwn`, a run that is there already, as after a kill, stays. */
  async #archive(stack: string, added: RunRecord[], { keepsOwn = false } = {}): Promise<string[]> {
    const { runs } = await this.#archives.update(stack, (now) => {
      const lastWins = keepsOwn ? [...added, ...now.runs] : [...now.runs, ...added];
      const all = [...new Map(lastWins.map((run) => [run.id, run])).values()].sort(newestFirst);
      const old = new Set(surplus(all, KEPT_IN_ARCHIVE));
      return { runs: archivedForm(all.filter((run) => !old.has(run))) };
    });
    return runs.map(({ id }) => id);
  }

  /** Every run, newest first. One with no `summary` is in its stack's archive. */
  async #index(stack: RunFilter["stack"]): Promise<{ stack: string; id: string; summary?: RunSummary }[]> {
    const chosen = stack === undefined ? undefined : new Set([stack].flat());
    const [only] = chosen?.size === 1 ? chosen : [];
    const lists = only === undefined ? await this.#lists.all() : new Map([[only, await this.#lists.get(only)]]);
    return [...lists]
      .filter(([path]) => chosen?.has(path) ?? true)
      .flatMap(([path, { runs, archived = [] }]) => [
        ...runs.map((summary) => ({ stack: path, id: summary.id, summary })),
        ...archived.map((id) => ({ stack: path, id })),
      ])
      .sort(newestFirst);
  }

  /** Reads each archive once. */
  #archiveReader(): (stack: string) => Promise<Map<string, RunRecord>> {
    const read = new Map<string, Promise<Map<string, RunRecord>>>();
    return (stack) => {
      const archive =
        read.get(stack) ?? this.#archives.get(stack).then(({ runs }) => new Map(runs.map((run) => [run.id, run])));
      read.set(stack, archive);
      return archive;
    };
  }

  /** The list says whose a run is now, since its stack may have been renamed. */
  async #read(summary: RunSummary): Promise<StoredRun> {
    const { run, log } = (await this.#stored(summary.id)) ?? { run: withoutChanges(summary), log: "" };
    return { run: { ...run, stack: summary.stack }, log };
  }

  async #stored(id: string): Promise<StoredRun | undefined> {
    const entry = await this.#store.get("run", id);
    return entry && decode<StoredRun>(this.#store, "run", entry);
  }
}
