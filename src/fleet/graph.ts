/** Orders nodes by their dependencies. It knows nothing of stacks. */

export interface Ordering {
  /** Each node after all that it depends on, ties broken by name. */
  order: string[];
  /** For each node on a cycle, a shortest way from it back to itself. */
  cycles: Map<string, string[]>;
  /** The graph without the edges that lie on a cycle. */
  acyclic: Map<string, string[]>;
}

type Graph = ReadonlyMap<string, readonly string[]>;

/** `graph` gives each node's dependencies, all of which are nodes too. */
export function orderGraph(graph: Graph): Ordering {
  const acyclic = new Map([...graph].map(([node, upstream]) => [node, [...upstream]]));
  const cycles = new Map<string, string[]>();
  const first = sorted(graph);
  if (first.length === graph.size) return { order: first, cycles, acyclic };
  const component = componentsOf(graph);
  for (const [node, upstream] of graph) {
    const outside = upstream.filter((other) => component.get(other) !== component.get(node));
    if (outside.length < upstream.length) cycles.set(node, wayBack(graph, node));
    acyclic.set(node, outside);
  }
  return { order: sorted(acyclic), cycles, acyclic };
}

function reversed(graph: Graph): Map<string, string[]> {
  const dependents = new Map([...graph.keys()].map((node): [string, string[]] => [node, []]));
  for (const [node, upstream] of graph) for (const other of upstream) dependents.get(other)?.push(node);
  return dependents;
}

/** Leaves out the nodes on and behind a cycle. */
function sorted(graph: Graph): string[] {
  const dependents = reversed(graph);
  const waiting = new Map([...graph].map(([node, upstream]) => [node, upstream.length]));
  const ready = [...graph.keys()]
    .filter((node) => waiting.get(node) === 0)
    .sort()
    .reverse();
  const order: string[] = [];
  for (let node = ready.pop(); node !== undefined; node = ready.pop()) {
    order.push(node);
    for (const dependent of dependents.get(node) ?? []) {
      const left = (waiting.get(dependent) ?? 0) - 1;
      waiting.set(dependent, left);
      if (left === 0) ready.splice(ready.findLastIndex((other) => other > dependent) + 1, 0, dependent);
    }
  }
  return order;
}

/** Kosaraju's strongly connected components, without recursion: for each node, one that stands for its component. */
function componentsOf(graph: Graph): Map<string, string> {
  const finished: string[] = [];
  const seen = new Set<string>();
  const pending = [...graph.keys()].map((node) => ({ node, leaving: false }));
  for (let next = pending.pop(); next !== undefined; next = pending.pop()) {
    const { node, leaving } = next;
    if (leaving) finished.push(node);
    if (seen.has(node)) continue;
    seen.add(node);
    pending.push({ node, leaving: true }, ...(graph.get(node) ?? []).map((other) => ({ node: other, leaving: false })));
  }
  const dependents = reversed(graph);
  const component = new Map<string, string>();
  for (const leader of finished.reverse()) {
    const reached = [leader];
    for (const node of reached) {
      if (component.has(node)) continue;
      component.set(node, leader);
      reached.push(...(dependents.get(node) ?? []));
    }
  }
  return component;
}

function wayBack(graph: Graph, start: string): string[] {
  const cameFrom = new Map<string, string>();
  const reached = [start];
  for (const node of reached) {
    if (cameFrom.has(start)) break;
    for (const next of (graph.get(node) ?? []).filter((other) => !cameFrom.has(other))) {
      cameFrom.set(next, node);
      reached.push(next);
    }
  }
  const way = [start];
  for (let node = cameFrom.get(start); node !== undefined && node !== start; node = cameFrom.get(node)) way.push(node);
  return [...way, start].reverse();
}
