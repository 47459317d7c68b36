/**
 * What the graph has to draw. Real fleets are a few hubs with dozens of dependents each, so stacks that nothing needs
 * and that have the same dependencies share one box, and one line.
 */
export const ROW_HEIGHT = 28;
export const PADDING = 4;

export interface Vertex {
  path: string;
  dependsOn: string[];
}

/** The stacks of one box, by path. Each of `parents` has a box to itself. */
export type Group = Pick<Place, "depth" | "parents"> & { members: string[] };

interface Place {
  depth: number;
  /** Its dependencies, but for those that it also reaches through another. */
  parents: string[];
  /** Sets of stacks, as bits. */
  bit: bigint;
  ancestors: bigint;
}

/** Dependencies that are not among `vertices`, and those that close a cycle, are left out. */
function placesOf(vertices: Vertex[]): Map<string, Place> {
  const unvisited = new Map(vertices.map(({ path, dependsOn }) => [path, dependsOn]));
  const places = new Map<string, Place>();
  const visit = (path: string): void => {
    const dependsOn = unvisited.get(path);
    if (dependsOn === undefined) return;
    unvisited.delete(path);
    dependsOn.forEach(visit);
    const above = [...new Set(dependsOn)].flatMap((one) =>
      places.has(one) ? [[one, places.get(one) as Place] as const] : [],
    );
    const indirect = above.reduce((all, [, { ancestors }]) => all | ancestors, 0n);
    places.set(path, {
      depth: Math.max(-1, ...above.map(([, { depth }]) => depth)) + 1,
      parents: above.flatMap(([one, { bit }]) => (indirect & bit ? [] : [one])).sort(),
      bit: 1n << BigInt(places.size),
      ancestors: above.reduce((all, [, { bit }]) => all | bit, indirect),
    });
  };
  for (const { path } of vertices) visit(path);
  return places;
}

/** `focus`, all that it needs, and all that need it. */
export function lineage<T extends Vertex>(vertices: T[], focus: string): T[] {
  const places = placesOf(vertices);
  const own = places.get(focus);
  return vertices.filter(({ path }) => {
    const other = places.get(path);
    return own && other && (own === other || own.ancestors & other.bit || other.ancestors & own.bit);
  });
}

const collator = new Intl.Collator("en", { numeric: true });

export function groupsOf(vertices: Vertex[]): Group[] {
  const places = placesOf(vertices);
  const needed = new Set([...places.values()].flatMap(({ parents }) => parents));
  const groups = new Map<string, Group>();
  for (const [path, { depth, parents }] of [...places].sort(([a], [b]) => collator.compare(a, b))) {
    const key = JSON.stringify(needed.has(path) ? path : parents);
    const group = groups.get(key) ?? { depth, parents, members: [] };
    group.members.push(path);
    groups.set(key, group);
  }
  // The keyboard takes the boxes in this order, from left to right.
  return [...groups.values()].sort((a, b) => a.depth - b.depth);
}
