/** What Terragrunt decides about units together, and no unit's own files show. */
import { resolve } from "node:path";
import { some } from "../../base/words.ts";
import { isWithin, nameIn } from "../../git/tree.ts";
import type { Discovered, Discovery } from "../discover.ts";
import type { Edge } from "./dependencies.ts";
import type { Exclusion } from "./exclusion.ts";
import { FILTER_VARIABLES, filteredOut } from "./filters.ts";
import { lineage } from "./stacks/expand.ts";
import { generationPlanner } from "./stacks/generation.ts";

/** The stacks, each unit with what leaves it out and what has to be generated for it. */
export function withRunQueue(discovery: Discovery): Discovered[] {
  const { generated } = discovery;
  const linked = withStackDependencies(discovery);
  const leftOut = leftOutOf(linked, discovery);
  if (leftOut.size + generated.units.size === 0) return linked;
  const upstream = new Map<string, string[]>();
  for (const { directory, examined } of linked) {
    upstream.set(directory, [...(upstream.get(directory) ?? []), ...examined.edges.map(({ path }) => path)]);
  }
  const generationOf = generationPlanner(generated, (directory) => upstream.get(directory) ?? []);
  return linked.map((stack) => {
    if (stack.examined.kind !== "terragrunt") return stack;
    const generation = generated.units.size > 0 ? generationOf(stack.directory) : [];
    const exclusion = stack.examined.exclusion ?? leftOut.get(stack.directory);
    if (generation.length === 0 && !exclusion) return stack;
    return { ...stack, examined: { ...stack.examined, exclusion }, ...(generation.length > 0 && { generation }) };
  });
}

export function queueWarnings(stacks: Discovered[], { generated }: Discovery): string[] {
  const byDoubt = new Map<string, string[]>();
  for (const { path, declared, examined } of stacks) {
    const doubt = declared.settings.apply === "manual" ? undefined : examined.exclusion?.doubt;
    if (doubt !== undefined) byDoubt.set(doubt, [...(byDoubt.get(doubt) ?? []), path]);
  }
  const unfetched = stacks.flatMap(({ path, directory }) => {
    const remote = generated.units.get(directory)?.component.remote;
    return remote && !remote.files ? path : [];
  });
  return [
    ...[...byDoubt].map(
      ([doubt, paths]) => `${doubt}, so Terragrunt may leave out ${some(paths)}, which counts as \`apply: manual\``,
    ),
    ...(unfetched.length > 0
      ? [
          `the order of ${some(unfetched)} is not known until the remote source has been fetched, as \`holdfast plan\` does`,
        ]
      : []),
  ];
}

/** A dependency on a whole stack is one on each of its units. Its outputs are theirs, under the names of their blocks. */
function withStackDependencies({ stacks, source: { tree }, generated, stackDirectories }: Discovery): Discovered[] {
  if (stackDirectories.length === 0) return stacks;
  const nested = [...generated.units.values()].flatMap(({ component }) => lineage(component).slice(0, -1));
  const targets = new Set([...stackDirectories, ...nested.map(({ directory }) => nameIn(tree, directory))]);
  const units = new Set(stacks.flatMap(({ directory, examined }) => (examined.kind === "terragrunt" ? directory : [])));
  const expand = (edge: Edge, own: string): Edge[] => {
    if (!targets.has(edge.path) || units.has(edge.path)) return [edge];
    const target = resolve(tree.root, edge.path);
    const members = [...units].filter((unit) => unit !== own && isWithin(target, resolve(tree.root, unit)));
    return members.map((path) => {
      const component = generated.units.get(path)?.component;
      const block = component && lineage(component).find(({ directory }) => directory.length > target.length);
      const label = block?.name.replace(/^\w+\./, "");
      const isRead = edge.consumes === "all" || (label ? edge.consumes.includes(label) : edge.consumes.length > 0);
      return { ...edge, path, consumes: isRead ? "all" : [] };
    });
  };
  return stacks.map((stack) => {
    const { examined, directory } = stack;
    if (!examined.edges.some(({ path }) => targets.has(path))) return stack;
    return { ...stack, examined: { ...examined, edges: examined.edges.flatMap((edge) => expand(edge, directory)) } };
  });
}

/** By directory, the units that a filter or another unit's `exclude_dependencies` leaves out. */
function leftOutOf(stacks: Discovered[], { source, filterDirectories }: Discovery): Map<string, Exclusion> {
  const { tree, env } = source;
  const leftOut = new Map<string, Exclusion>();
  const leave = (directory: string, doubt: string | undefined): void => {
    if (!leftOut.has(directory) || doubt === undefined)
      leftOut.set(directory, { dependencies: false, ...(doubt && { doubt }) });
  };
  const units = stacks.filter(({ examined }) => examined.kind === "terragrunt");
  for (const { edges, exclusion } of units.map(({ examined }) => examined)) {
    if (exclusion?.dependencies) for (const { path } of edges) leave(path, exclusion.doubt);
  }
  const at = (name: string): string => resolve(tree.root, name);
  // The variables count as if Terragrunt were run at the fleet's root.
  const bases = new Set([...filterDirectories, ...(FILTER_VARIABLES.some((name) => env[name]) ? ["."] : [])]);
  for (const base of bases) {
    const filtered = units.map(({ directory, examined }) => ({
      directory: at(directory),
      dependencies: examined.edges.map(({ path }) => at(path)),
      reads: () => examined.inputs.map(({ name }) => at(name)),
    }));
    for (const [directory, doubt] of filteredOut(tree, at(base), filtered, base === "." ? env : {}))
      leave(nameIn(tree, directory), doubt);
  }
  return leftOut;
}
