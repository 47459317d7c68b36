/** Turns what stacks declare about each other into dependencies on stacks that exist. */
import { posix } from "node:path";
import { groupBy } from "../base/group-by.ts";
import { didYouMean } from "../base/suggest.ts";
import type { Discovered, Discovery } from "./discover.ts";
import { isGlob, matchesDirectory, matchesPlace, normalPath } from "./globs.ts";
import { SETTINGS_FILE } from "./settings/load.ts";
import type { Dependency } from "./stack.ts";
import { stackId } from "./stack-id.ts";
import type { Edge } from "./terragrunt/dependencies.ts";

export interface Linked {
  dependencies: Dependency[];
  outsideUpstreams: string[];
  errors: string[];
}

/** All that a stack may depend on. */
export interface Neighbours {
  byId: ReadonlyMap<string, Discovered>;
  byDirectory: ReadonlyMap<string, Discovered[]>;
  excluded: ReadonlySet<string>;
}

const MOCKS: Dependency["mocks"][] = ["never", "when-missing", "always"];

export function neighboursIn({ stacks, excluded }: Discovery): Neighbours {
  const byDirectory = groupBy(stacks, ({ directory }) => directory);
  return { byId: new Map(stacks.map((stack) => [stack.path, stack])), byDirectory, excluded };
}

export function link(stack: Discovered, neighbours: Neighbours): Linked {
  const { declared, examined } = stack;
  const linked: Linked = { dependencies: [], outsideUpstreams: [], errors: [] };
  const unresolved = examined.edges.filter((edge) => edge.unresolved !== undefined);
  const named = declared.dependsOn.flatMap((written) => namedBy(written, stack, neighbours));
  const use = [{ consumes: examined.remoteState ? "all" : [], mocks: "never" } as Edge, ...unresolved].reduce(combine);
  const ofUnit = examined.edges
    .filter((edge) => edge.unresolved === undefined)
    .flatMap((edge) => counterpartsIn(edge.path, stack, neighbours).map((path) => ({ ...edge, path })));
  linked.errors.push(...new Set(ofUnit.flatMap((edge) => whyUnreadable(stack, edge, neighbours.byId.get(edge.path)))));
  const ordered = (stack.after ?? []).flatMap((directory) => counterpartsIn(directory, stack, neighbours));
  const edges = [
    ...ofUnit,
    ...[...named, ...ordered].map((other): Edge => ({ ...use, path: other, at: SETTINGS_FILE })),
  ];
  for (const { at, unresolved: reason } of named.length === 0 ? unresolved : []) {
    linked.errors.push(`${at}: the dependency's path is not known (${reason}); name the stack under dependsOn`);
  }
  const byPath = new Map<string, Edge>();
  for (const edge of edges) {
    const earlier = byPath.get(edge.path);
    if (neighbours.byId.has(edge.path)) byPath.set(edge.path, earlier ? combine(earlier, edge) : edge);
    else explainStranger(linked, edge, neighbours);
  }
  linked.dependencies = [...byPath.values()]
    .map(({ path: upstream, consumes, mocks, merged }) => ({
      path: upstream,
      consumes,
      mocks,
      ...(merged && { merged }),
    }))
    .sort((a, b) => (a.path < b.path ? -1 : 1));
  return linked;
}

/** An entry that matches many stacks may name one of them, so a stack's dependency on itself is dropped. */
function namedBy(written: string, stack: Discovered, neighbours: Neighbours): string[] {
  const { byId, byDirectory } = neighbours;
  const target = normalPath(written.startsWith("../") ? posix.join(stack.directory, written) : written);
  let named = [target];
  if (byDirectory.has(target)) named = counterpartsIn(target, stack, neighbours);
  else if (isGlob(target) && !byId.has(target)) {
    named = [...byDirectory].flatMap(([directory, stacks]) =>
      matchesDirectory([target], directory)
        ? counterpartsIn(directory, stack, neighbours)
        : stacks.flatMap((other) => (matchesPlace([target], other) ? other.path : [])),
    );
  }
  return named.filter((other) => other !== stack.path);
}

/** To a deployment, a directory means the one of the same name there. Failing that, it means all of its stacks. */
function counterpartsIn(directory: string, { deployment }: Discovered, neighbours: Neighbours): string[] {
  const { byId, byDirectory, excluded } = neighbours;
  const namesake = stackId({ directory, deployment });
  if (deployment !== undefined && (byId.has(namesake) || excluded.has(namesake))) return [namesake];
  return byDirectory.get(directory)?.map(({ path }) => path) ?? [directory];
}

/** Terragrunt reads a dependency's outputs itself, with the reader's environment and none of Holdfast's settings. */
function whyUnreadable(reader: Discovered, { at, consumes }: Edge, upstream: Discovered | undefined): string[] {
  if (consumes.length === 0 || upstream === undefined || (reader.deployment ?? upstream.deployment) === undefined)
    return [];
  const { workspace = "default", backendConfig } = upstream.declared.settings;
  if (upstream.deployment !== undefined && upstream.deployment !== reader.deployment)
    return [
      `${at}: ${upstream.directory} has deployments, and Terragrunt can read only one with this stack's own name`,
    ];
  if (workspace === "default" && backendConfig.length === 0) return [];
  const cure = "choose its state with env, and get_env in remote_state";
  return [`${at}: Terragrunt would read ${upstream.path} without its workspace and backendConfig; ${cure}`];
}

function combine(a: Edge, b: Edge): Edge {
  const all = a.consumes === "all" || b.consumes === "all";
  return {
    ...a,
    consumes: all ? "all" : [...new Set([...a.consumes, ...b.consumes])].sort(),
    mocks: MOCKS.indexOf(a.mocks) > MOCKS.indexOf(b.mocks) ? a.mocks : b.mocks,
    ...(b.merged && { merged: [...(a.merged ?? []), ...b.merged] }),
  };
}

/** Someone else applies a stack that is excluded or outside the fleet. That is fine unless mocks could stand in for it. */
function explainStranger(linked: Linked, edge: Edge, neighbours: Neighbours): void {
  const excluded = neighbours.excluded.has(edge.path);
  const where = excluded ? "is excluded" : "lies outside the fleet";
  if (!excluded && !/^(\.\.|\/)/.test(edge.path)) {
    const guess = didYouMean(edge.path, [...neighbours.byId.keys()]);
    linked.errors.push(`${edge.at}: the dependency ${edge.path} is not a stack${guess ? `; ${guess}` : ""}`);
  } else if (edge.mocks !== "never") {
    linked.errors.push(`${edge.at}: ${edge.path} ${where}, so its mock_outputs cannot be told from real ones`);
  } else if (edge.consumes.length > 0) {
    linked.outsideUpstreams.push(edge.path);
  }
}
