/** Arguments that a provider, not the engine, opens as files. */
import { dirname, resolve } from "node:path";
import { follow, isWithin } from "../../git/tree.ts";
import { alternatives, concat, elementsOf, is, unknown, type Value } from "../../hcl/value.ts";
import { isGlob } from "../globs.ts";
import type { InputCollector } from "./collector.ts";
import { GAP } from "./commands.ts";
import { isEngineWritten } from "./file-names.ts";
import { eachPath, matchFiles, type Reading } from "./reads.ts";
import { programScope, scopeOfPartial } from "./scope.ts";

const REMOTE = /^[a-z][a-z0-9+]*:/;
const MAX_LEAVES = 10_000;

/** A file, directory or glob that is certainly read. */
export function countPath(reading: Reading, value: Value): void {
  const { collector } = reading;
  const via = `argument at ${reading.at}`;
  for (const leaf of leavesOf(value).filter((one) => !isRemote(one))) {
    if (typeof leaf === "string" && isGlob(leaf)) {
      const matched = reading.bases.flatMap((base) => matchFiles(collector, leaf[0] === "/" ? "/" : base, leaf, via));
      for (const { path } of matched) collector.data(path, via);
    }
    eachPath(reading, openEnded(leaf), (candidates) => {
      for (const path of candidates) countFileOrDirectory(collector, path, "bytes", via);
      return null;
    });
  }
}

/** Strings that may be paths. One counts if it names something in git. */
export function countMentions(reading: Reading, value: Value): void {
  const { collector, bases, at } = reading;
  const { tree } = collector;
  for (const leaf of leavesOf(value)) {
    const text = is(leaf, "partial") ? leaf.pieces.join(GAP) : leaf;
    if (typeof text !== "string" || text.length > 1024 || /^$|[\n:]/.test(text)) continue;
    for (const base of bases) {
      if (isNotIn(tree.children(base), text)) continue;
      const path = resolve(base, text);
      if (!isWithin(tree.top, path)) continue;
      if (text.includes(GAP)) {
        if (reading.dormant || !/^(\.\.?)?\//.test(text)) continue;
        const { directory, glob } = scopeOfPartial(tree, base, { pieces: text.split(GAP) });
        collector.widen(programScope(directory, glob), at, "an argument may be a path, and is not known");
        continue;
      }
      const { entry } = follow(tree, path);
      if (entry?.status !== "tracked") continue;
      if (entry.type === "directory") collector.widen(programScope(path), at, "an argument names this directory");
      else collector.data(path, `argument at ${at}`);
    }
  }
}

/** Most arguments are plain words, which a directory's listing rules out with no look at the disk. */
function isNotIn(listing: string[], text: string): boolean {
  const [first = ""] = text.split("/", 1);
  // A listing leaves out the engine's own files, and that of an absent submodule is empty.
  const wouldShow = /^\w/.test(first) && !isEngineWritten(first) && listing.length > 0;
  return wouldShow && !text.includes("..") && !listing.includes(first);
}

/** Helm treats a chart's name as a local directory if one exists, even when a repository is given. */
export function countChart(reading: Reading, chart: Value, repository: Value): void {
  const via = `chart at ${reading.at}`;
  const local = alternatives(repository).filter((option) => typeof option === "string" && !isRemote(option));
  const fetched = alternatives(repository).every((option) => option !== null && option !== "");
  const paths = [chart, ...local.map((directory) => concat([directory || ".", "/", chart]))].flatMap(alternatives);
  for (const path of paths.filter((option) => !isRemote(option))) {
    const start = is(path, "partial") ? path.pieces[0] : path;
    const explicit = typeof start === "string" && /^(\.\.?(\/|$)|\/)/.test(start);
    if (typeof path !== "string" && fetched && !explicit) continue;
    eachPath(reading, openEnded(path), (candidates) => {
      const { collector } = reading;
      const isChart = (place: string): boolean =>
        place.endsWith(".tgz") || follow(collector.tree, `${place}/Chart.yaml`).entry !== undefined;
      for (const place of candidates)
        if (explicit || isChart(place)) countFileOrDirectory(collector, place, "chart", via);
      return null;
    });
  }
}

function countFileOrDirectory(collector: InputCollector, start: string, counts: "bytes" | "chart", via: string): void {
  const pending = new Set([start]);
  for (const place of pending) {
    const { path, entry } = collector.reach(place, via);
    if (entry?.type !== "directory") {
      collector.data(place, via);
      continue;
    }
    if (entry.status === "ignored") {
      for (const file of matchFiles(collector, path, "**", via)) collector.data(file.path, via);
    }
    collector.cover({ directory: path, glob: "**", counts, untracked: true }, via);
    for (const other of referencesFrom(collector, path)) pending.add(other);
  }
}

/** What a chart (`file://` dependencies) or a kustomization (`../base`) takes from outside its own directory. */
function referencesFrom({ tree, reader }: InputCollector, directory: string): string[] {
  return ["Chart.yaml", "requirements.yaml", "kustomization.yaml", "kustomization.yml"].flatMap((name) => {
    const { path, entry } = follow(tree, `${directory}/${name}`);
    const text = entry?.type === "file" ? (reader.text(path) ?? "") : "";
    const found = [...text.matchAll(/^[^#\n]*?(?:file:\/\/([^\s"']+)|[\s"'=](\.\.\/[^\s"']*))/gm)];
    return found.map(([, chart, base]) => resolve(dirname(path), chart ?? base ?? "."));
  });
}

/** A partly known path may name a directory, so any path that continues it must match too. */
function openEnded(path: Value): Value {
  return is(path, "partial") ? concat([path, unknown(path.reason)]) : path;
}

function isRemote(value: Value): boolean {
  const start = is(value, "partial") ? value.pieces[0] : value;
  return typeof start === "string" && REMOTE.test(start);
}

function leavesOf(value: Value): Value[] {
  const leaves: Value[] = [];
  const pending = new Set([value]);
  for (const next of pending) {
    const inner = is(next, "choice") ? next.options : elementsOf(next)?.map(([, element]) => element);
    if (inner === undefined) leaves.push(next);
    else if (pending.size < MAX_LEAVES) for (const element of inner) pending.add(element);
  }
  return leaves;
}
