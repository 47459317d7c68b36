/** A stack that has work left when the settings are loosened keeps the stricter ones until it has converged. */
import { canonicalJson } from "../base/digest.ts";
import type { Checkout } from "../checkout/in-place.ts";
import { compareFleets, loadBase } from "../fleet/affected.ts";
import { SETTINGS_FILE, settingsAt } from "../fleet/settings/load.ts";
import { loosened, stackUnder, stricterOf, strictnessFor, strictnessOf } from "../fleet/settings/strictness.ts";
import type { Fleet, Stack } from "../fleet/stack.ts";
import { tryFetch } from "../git/fetch.ts";
import { findCommit } from "../git/repository.ts";
import { revisionTree } from "../git/revision-tree.ts";
import type { Records } from "../ledger/ledger.ts";
import type { FleetRecord } from "../ledger/records.ts";
import type { FleetStrictness, Strictness, StrictnessRecord } from "../ledger/strictness.ts";
import { workLeftIn } from "../run/changes.ts";

type Kept = Map<string, { strictness: Strictness; fingerprint: string }>;

/**
 * The checkout with each stack under the settings that count for it; the same object if that changes nothing.
 * With `record`, the ledger takes the checkout's settings as the latest. `seen` and `records` spare readings of it.
 */
export async function underKeptSettings(
  checkout: Checkout,
  { record = false, seen, records: read }: { record?: boolean; seen?: FleetRecord; records?: Records } = {},
): Promise<Checkout> {
  const { fleet, ledger } = checkout;
  const before = seen ?? (await ledger.fleet());
  const unchanged = { latest: strictnessOf(fleet.settings), kept: [] };
  if (before.strictness && canonicalJson(before.strictness) === canonicalJson(unchanged))
    return withKept(checkout, unchanged);

  const records = read ?? (await ledger.stacks());
  const inGit = (): Promise<Map<string, FleetStrictness>> =>
    before.latest ? strictnessInGit(checkout, records, before, { fetch: record }) : strictnessOfParent(checkout);
  const past = before.strictness ? undefined : await inGit();
  const next = ({ strictness }: FleetRecord): StrictnessRecord => nextStrictness(fleet, records, strictness, past);
  const after = record ? await ledger.updateFleet((now) => ({ ...now, strictness: next(now) })) : undefined;
  return withKept(checkout, after?.strictness ?? next(before));
}

/** What the ledger is to keep once it has seen this fleet. `past` stands in, by stack, where it has kept nothing yet. */
export function nextStrictness(
  fleet: Fleet,
  records: Records,
  before: StrictnessRecord | undefined,
  past: ReadonlyMap<string, FleetStrictness> = new Map(),
): StrictnessRecord {
  const latest = strictnessOf(fleet.settings);
  const earlier = keptIn(before);
  const unsettled = unsettledIn(fleet, records, ({ fingerprint }) => fingerprint);
  // A stack may have converged since the last look, and have a new change by now. That one came later, and is free.
  const stillUnsettled = unsettledIn(fleet, records, ({ path }) => earlier.get(path)?.fingerprint);
  const present = new Set(fleet.stacks.map(({ path }) => path));
  const kept: Kept = new Map([...earlier].filter(([path]) => !present.has(path) && records.has(path)));
  // A stack that leaves git together with its entry may have been renamed.
  for (const { path, applied } of records.values()) {
    if (!before || !applied || present.has(path) || kept.has(path)) continue;
    const strictness = strictnessFor(before.latest, path);
    if (strictness.apply !== "auto") kept.set(path, { strictness, fingerprint: applied.fingerprint });
  }
  for (const { path, fingerprint } of fleet.stacks.filter((stack) => unsettled.has(stack.path))) {
    const now = strictnessFor(latest, path);
    const last = strictnessFor(before?.latest ?? past.get(path) ?? latest, path);
    const carried = stillUnsettled.has(path) ? earlier.get(path)?.strictness : undefined;
    const strictness = stricterOf(stricterOf(last, carried ?? last), now);
    if (loosened(strictness, now).length > 0) kept.set(path, { strictness, fingerprint });
  }
  return { latest, kept: grouped(kept) };
}

/**
 * The stacks that have not converged on the given fingerprint, and those that read the outputs of such a stack, since
 * its apply may bring them a change. A `manual` stack may never be applied, so it does not count for its readers.
 */
function unsettledIn(fleet: Fleet, records: Records, fingerprintOf: (stack: Stack) => string | undefined): Set<string> {
  const unsettled = new Set<string>();
  const changing = new Set<string>();
  for (const stack of fleet.stacks) {
    const { path, dependencies, settings, kept } = stack;
    const fingerprint = fingerprintOf(stack) ?? stack.fingerprint;
    const left = workLeftIn({ ...stack, fingerprint }, records);
    if (left.length === 0 && !dependencies.some((one) => one.consumes.length > 0 && changing.has(one.path))) continue;
    unsettled.add(path);
    if ((kept?.declared ?? settings.apply) !== "manual") changing.add(path);
  }
  return unsettled;
}

function keptIn(record: StrictnessRecord | undefined): Kept {
  return new Map(
    record?.kept.flatMap(({ strictness, stacks }) =>
      Object.entries(stacks).map(([path, fingerprint]) => [path, { strictness, fingerprint }] as const),
    ),
  );
}

function grouped(kept: Kept): StrictnessRecord["kept"] {
  const groups = new Map<string, StrictnessRecord["kept"][number]>();
  for (const [path, { strictness, fingerprint }] of kept) {
    const key = canonicalJson(strictness);
    const group = groups.get(key) ?? { strictness, stacks: {} };
    group.stacks[path] = fingerprint;
    groups.set(key, group);
  }
  return [...groups.values()];
}

function withKept(checkout: Checkout, record: StrictnessRecord): Checkout {
  const { fleet } = checkout;
  const kept = keptIn(record);
  const stacks = fleet.stacks.map((stack) => stackUnder(stack, kept.get(stack.path)?.strictness, record.latest));
  const summary = (list: Stack[]): string =>
    canonicalJson(list.flatMap((stack) => (stack.kept ? [[stack.path, stack.kept]] : [])));
  return summary(stacks) === summary(fleet.stacks) ? checkout : { ...checkout, fleet: { ...fleet, stacks } };
}

/** A ledger of release 0.1 has no settings. For each stack with work left, these are those of its last applied revision. */
async function strictnessInGit(
  { repo, fleet }: Checkout,
  records: Records,
  { latest }: FleetRecord,
  { fetch }: { fetch: boolean },
): Promise<Map<string, FleetStrictness>> {
  const read = async (id: string): Promise<FleetStrictness | undefined> => {
    if (fetch && repo.shallow && !(await findCommit(repo, id))) await tryFetch(repo, [id], ["--depth=1"]);
    const settings = await settingsAt(repo, id);
    return settings && strictnessOf(settings);
  };
  const byRevision = new Map<string, FleetStrictness | undefined>();
  const found = new Map<string, FleetStrictness>();
  for (const path of unsettledIn(fleet, records, ({ fingerprint }) => fingerprint)) {
    const id = (records.get(path)?.applied?.revision ?? latest)?.id;
    if (id === undefined) continue;
    if (!byRevision.has(id)) byRevision.set(id, await read(id));
    const strictness = byRevision.get(id);
    if (strictness) found.set(path, strictness);
  }
  return found;
}

/** An empty ledger knows no earlier settings. If HEAD loosens its parent's, those count for the stacks that it changes. */
async function strictnessOfParent({ repo, head, fleet, env }: Checkout): Promise<Map<string, FleetStrictness>> {
  const [parent] = head.parents;
  const settings = parent && (await settingsAt(repo, parent));
  if (!settings) return new Map();
  const [before, now] = [strictnessOf(settings), strictnessOf(fleet.settings)];
  if (fleet.stacks.every(({ path }) => loosened(strictnessFor(before, path), strictnessFor(now, path)).length === 0))
    return new Map();
  const [base, tree] = await Promise.all([revisionTree(repo, parent), revisionTree(repo, head.id)]);
  // The commit that sets Holdfast up loosens nothing.
  if (!base.entry(SETTINGS_FILE)) return new Map();
  return new Map(compareFleets(loadBase(base, env), loadBase(tree, env)).map(({ path }) => [path, before]));
}
