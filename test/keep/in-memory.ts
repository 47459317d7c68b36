import { Secrets } from "../../src/base/secrets.ts";
import type { RawLiveChange } from "../../src/drift/live/live-changes.ts";
import type { ResourceChange } from "../../src/engine/formats/plan.ts";
import { absoluteIn, DIRECTORY, type Tree } from "../../src/git/tree.ts";
import { differencesOf } from "../../src/provider/differences.ts";
import { changesOf, type Edit, editsFor } from "../../src/rules/keep/candidates.ts";
import { Refusal } from "../../src/rules/keep/source/origin.ts";
import type { Root } from "../../src/rules/keep/source/root-variables.ts";
import type { Subject } from "../../src/rules/keep/ways.ts";

export type Files = Record<string, string>;

const TOP = "/in-memory";

export function memoryTree(files: Files): Tree {
  const paths = new Map(Object.entries(files).map(([name, text]) => [`${TOP}/${name}`, text]));
  const children = (path: string): string[] => {
    const start = `${absoluteIn(TOP, path)}/`;
    const below = [...paths.keys()].filter((one) => one.startsWith(start));
    return [...new Set(below.map((one) => one.slice(start.length).split("/")[0] ?? ""))].sort();
  };
  const tree: Tree = {
    ...{ root: TOP, top: TOP, children },
    files: () => Object.keys(files).sort(),
    entry(path) {
      const status = path.includes("ignored") ? "ignored" : "tracked";
      if (paths.has(absoluteIn(TOP, path))) return { type: "file", status };
      return children(path).length > 0 ? DIRECTORY : undefined;
    },
    id: (path) => path,
    read: (path) => Buffer.from(paths.get(absoluteIn(TOP, path)) ?? ""),
    reread: () => tree,
  };
  return tree;
}

export function resourceChange(address: string, live: unknown, planned: unknown): ResourceChange {
  const [type = "", name = ""] = address
    .replace(/\[[^\]]*\]/g, "")
    .split(".")
    .slice(-2);
  const actions = live === undefined ? ["create" as const] : ["update" as const];
  return { address, type, name, mode: "managed", provider_name: "", change: { actions, before: live, after: planned } };
}

/** Each difference as a change that a person has made. With none, the object is gone. */
export function liveChanges(resource: ResourceChange): RawLiveChange[] {
  const { address, type, change } = resource;
  const common = { address, type, evidence: "", fate: "undone" as const };
  if (change.before === undefined) return [{ ...common, path: "", cause: "deleted" }];
  return differencesOf(resource).map((difference) => {
    const { steps, wanted, found, secret: sensitive } = difference;
    return { ...common, path: steps.join("."), cause: "manual", wanted, found, sensitive, difference };
  });
}

export interface Given extends Partial<Pick<Subject, "chart">> {
  root?: Partial<Root>;
  changes?: RawLiveChange[];
  /** Which of the edits on offer to take. */
  way?: number;
  secret?: string;
}

/** The files that keeping would change, in the stack `app`, or `file:line: reason`. */
export function kept(files: Files, resource: ResourceChange, given: Given = {}): Files | string {
  const { chart, changes = liveChanges(resource), way = 0 } = given;
  const tree = memoryTree(files);
  const absolute = (paths: string[]): string[] => paths.map((path) => `${TOP}/${path}`);
  const root: Root = {
    ...{ name: "app", isUnit: "app/terragrunt.hcl" in files, fromEnvironment: [], values: {}, ...given.root },
    directories: absolute(given.root?.directories ?? ["app"]),
    varFiles: absolute(given.root?.varFiles ?? []),
  };
  const secrets = new Secrets();
  secrets.add(given.secret);
  const edits = changes.map((change) => editsFor(tree, { change, resource, root, chart }, secrets));
  const result =
    edits.find((one) => one instanceof Refusal) ??
    changesOf(
      tree,
      (edits as Edit[][]).map((all) => all[way] as Edit),
    );
  if (result instanceof Refusal) return `${result.at.file}:${result.at.line}: ${result.message}`;
  return Object.fromEntries(result.map(({ path, after }) => [path, after]));
}

/** Files in which `«old→new»` marks each edit: as they are before, and those that change as they are after. */
export function beforeAndAfter(marked: Files): [before: Files, after: Files] {
  const side = (entries: [string, string][], group: string): Files =>
    Object.fromEntries(entries.map(([name, text]) => [name, text.replace(/«([^→]*)→([^»]*)»/g, group)]));
  const entries = Object.entries(marked);
  return [
    side(entries, "$1"),
    side(
      entries.filter(([, text]) => text.includes("«")),
      "$2",
    ),
  ];
}
