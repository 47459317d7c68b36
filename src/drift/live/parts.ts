/**
 * Where a commit and a live change meet in one text or list, finds the parts of the live change that the commit has not
 * touched. The apply writes the whole field, so it would undo them. All of it is pure.
 */
import { diffArrays } from "diff";
import { canonicalJson } from "../../base/digest.ts";
import { isObject } from "../../base/json.ts";
import type { ResourceChange } from "../../engine/formats/plan.ts";
import { formatAttribute } from "../../provider/differences.ts";
import { isAbsent } from "../../provider/values.ts";
import type { RawPart } from "../finding.ts";
import type { Hasher } from "./hasher.ts";
import { documentIn, linesIn, partsOfText } from "./texts.ts";
import { divergencesOf } from "./three-way.ts";

/** Two sequences that differ by more are taken to have nothing in common. */
const MOST_EDITS = 2000;
const MOST_REPORTED = 10;

/** Stands for the parts that were changed live, where the baseline had no room to tell them from the commit's. */
export const UNKNOWN_PART: RawPart = { at: "", found: undefined, wanted: undefined };

/** A line or an element. */
interface Item {
  at: string;
  hash: string;
  value: unknown;
}

/** The positions that one sequence has lost, and those that the other has in their place. */
interface Hunk {
  removed: number[];
  added: number[];
}

/** `applied` has the hashes of all that the field may have been left as. The one nearest to the live value counts. */
export function partsUndone(applied: unknown[], found: unknown, wanted: unknown, hasher: Hasher): RawPart[] {
  const [fewest = []] = applied
    .map((version) => undoneSince(version, found, wanted, hasher))
    .sort((a, b) => a.length - b.length);
  return fewest.slice(0, MOST_REPORTED);
}

function undoneSince(applied: unknown, found: unknown, wanted: unknown, hasher: Hasher): RawPart[] {
  if ([found, wanted].every((side) => Array.isArray(side) || isAbsent(side))) {
    const hashOf = (hashed: unknown): string => canonicalJson(hashed ?? {});
    const itemsOf = (list: unknown): Item[] =>
      ((list ?? []) as unknown[]).map((value, at) => ({ at: `[${at}]`, hash: hashOf(hasher.value(value)), value }));
    return inSequence(Array.isArray(applied) ? applied.map(hashOf) : [], itemsOf(found), itemsOf(wanted));
  }
  // A commit that takes a text out has asked for all of it to go.
  const live = found ?? "";
  return typeof wanted === "string" && typeof live === "string" ? inText(applied, live, wanted, hasher) : [];
}

function inText(applied: unknown, found: string, wanted: string, hasher: Hasher): RawPart[] {
  const whole = typeof applied === "string" ? [applied] : [];
  const parts = whole[0] === undefined ? undefined : hasher.partsOf(whole[0]);
  if (!parts && whole.length > 0 && hasher.lacksParts && partsOfText(wanted)) return [UNKNOWN_PART];
  if (!Array.isArray(parts) && (parts || whole.length === 0)) {
    const [live, git] = [found === "" ? {} : documentIn(found), documentIn(wanted)];
    if (live && git) return inDocument(parts, live, git, hasher);
  }
  const itemsOf = (text: string): Item[] =>
    linesIn(text).map(({ number, text: value }) => ({ at: `line ${number}`, hash: `${hasher.value(value)}`, value }));
  const [live, git] = [itemsOf(found), itemsOf(wanted)];
  if (!parts && live.length <= 1 && git.length <= 1) return [];
  return inSequence(Array.isArray(parts) ? (parts as string[]) : whole, live, git);
}

/** A document is compared as a resource is. */
function inDocument(applied: unknown, found: object, wanted: object, hasher: Hasher): RawPart[] {
  const change = { actions: ["update"], before: { document: found }, after: { document: wanted } };
  const versions = [isObject(applied) ? (applied as Record<string, string>) : {}];
  return divergencesOf({ type: "", change } as ResourceChange, versions, hasher).flatMap((divergence): RawPart[] => {
    const { difference, moved } = divergence;
    const at = formatAttribute("kubernetes_manifest", difference.steps).replace(/^document\.?/, "");
    const secret = difference.secret && { secret: true as const };
    if (moved === "live") return [{ at, found: difference.found, wanted: difference.wanted, ...secret }];
    const inner = partsUndone(divergence.applied, difference.found, difference.wanted, hasher);
    return inner.map((part) => ({ ...part, ...secret, at: `${at}${part.at.startsWith("[") ? "" : " "}${part.at}` }));
  });
}

function inSequence(applied: string[], live: Item[], git: Item[]): RawPart[] {
  const [liveHashes, gitHashes] = [live, git].map((items) => items.map(({ hash }) => hash)) as [string[], string[]];
  const removedByCommit = new Set(hunksOf(applied, gitHashes).flatMap(({ removed }) => removed));
  // Equal lines can pair up in more than one way, so a part counts only if the apply does write or drop its like.
  const plan = hunksOf(liveHashes, gitHashes);
  const dropped = new Set(plan.flatMap(({ removed }) => removed.map((at) => liveHashes[at])));
  const written = new Map(plan.flatMap(({ added }) => added.map((at) => [gitHashes[at], git[at] as Item])));

  return hunksOf(applied, liveHashes).flatMap(({ removed, added }): RawPart[] => {
    const restored = removed.flatMap((at) => (removedByCommit.has(at) ? [] : (written.get(applied[at]) ?? [])));
    const lost = added.flatMap((at) => (dropped.has(liveHashes[at]) ? (live[at] as Item) : []));
    // The commit changes the very parts that were changed live.
    if (restored.length === 0 && lost.length <= removed.filter((at) => removedByCommit.has(at)).length) return [];
    const shown = (items: Item[]): unknown => (items.length > 1 ? items.map(({ value }) => value) : items[0]?.value);
    return [{ at: (lost[0] ?? restored[0])?.at ?? "", found: shown(lost), wanted: shown(restored) }];
  });
}

function hunksOf(from: string[], to: string[]): Hunk[] {
  const edits = diffArrays(from, to, { maxEditLength: MOST_EDITS });
  if (!edits) return [{ removed: [...from.keys()], added: [...to.keys()] }];
  const hunks: Hunk[] = [{ removed: [], added: [] }];
  let [inFrom, inTo] = [0, 0];
  for (const { added, removed, count } of edits) {
    const positions = (start: number): number[] => Array.from({ length: count }, (_, at) => start + at);
    const hunk = hunks.at(-1) as Hunk;
    if (removed) hunk.removed = positions(inFrom);
    else if (added) hunk.added = positions(inTo);
    else hunks.push({ removed: [], added: [] });
    if (!added) inFrom += count;
    if (!removed) inTo += count;
  }
  return hunks.filter(({ removed, added }) => removed.length + added.length > 0);
}
