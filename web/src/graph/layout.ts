/**
 * Lays a fleet out from left to right. Real fleets are a few hubs with dozens of dependents each, so stacks that
 * nothing needs and that have the same dependencies share one box, and one line.
 */
export const NODE = { width: 196, height: 28 };
/** The rows of a folded box. */
const FOLDED = 9;
export const PADDING = 4;
const GAP = { x: 64, y: 12 };

export interface Vertex {
  path: string;
  dependsOn: string[];
}

export interface Box {
  members: string[];
  /** Fewer than its members while it is folded. */
  rows: number;
  x: number;
  y: number;
  width: number;
  height: number;
}

export interface Layout {
  boxes: Box[];
  /** `to` depends on `from`. */
  edges: { from: Box; to: Box }[];
  width: number;
  height: number;
}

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

type Group = Pick<Place, "depth" | "parents"> & { members: string[]; leaves: boolean };

function groupsOf(places: Map<string, Place>): Group[][] {
  const needed = new Set([...places.values()].flatMap(({ parents }) => parents));
  const groups = new Map<string, Group>();
  for (const [path, { depth, parents }] of [...places].sort(([a], [b]) => (a < b ? -1 : 1))) {
    const key = JSON.stringify(needed.has(path) ? path : parents);
    const group = groups.get(key) ?? { depth, parents, members: [], leaves: !needed.has(path) };
    group.members.push(path);
    groups.set(key, group);
  }
  const layers: Group[][] = [];
  for (const group of groups.values()) {
    const layer = layers[group.depth] ?? [];
    layer.push(group);
    layers[group.depth] = layer;
  }
  return layers;
}

/** `unfolded` holds the first member of each box that is to show all its stacks. */
export function layOut(vertices: Vertex[], unfolded: readonly string[] = []): Layout {
  const boxOf = new Map<string, Box>();
  const layout: Layout = { boxes: [], edges: [], width: 0, height: 0 };
  const parentsOf = ({ parents }: Group): Box[] => parents.map((path) => boxOf.get(path) as Box);
  const level = (group: Group): number =>
    parentsOf(group).reduce((sum, { y }) => sum + y, 0) / Math.max(1, group.parents.length);
  const width = NODE.width + 2 * PADDING;
  for (const [depth, layer] of groupsOf(placesOf(vertices)).entries()) {
    const x = depth * (width + GAP.x);
    let y = 0;
    for (const group of layer.toSorted((a, b) => Number(a.leaves) - Number(b.leaves) || level(a) - level(b))) {
      const { members } = group;
      const rows = unfolded.includes(members[0] ?? "") ? members.length : Math.min(FOLDED, members.length);
      const box = { members, rows, x, y: Math.max(y, level(group)), width, height: rows * NODE.height + 2 * PADDING };
      y = box.y + box.height + GAP.y;
      for (const path of members) boxOf.set(path, box);
      layout.boxes.push(box);
      layout.edges.push(...parentsOf(group).map((from) => ({ from, to: box })));
      layout.width = x + width;
      layout.height = Math.max(layout.height, box.y + box.height);
    }
  }
  return layout;
}
