/**
 * dagre puts the boxes in columns, and keeps a lane free for a line in each column that it passes. A line runs straight
 * along its lanes and bends only between columns, so it never meets a box but at its two ends.
 */
import { type EdgeLabel, Graph, type GraphLabel, layout, type NodeLabel, type Point } from "@dagrejs/dagre";
import { type Group, PADDING, ROW_HEIGHT } from "./groups.ts";

/** Past these, a layout would take minutes, and nobody could follow its lines. */
const MOST = { columns: 200, lanes: 20_000 };
/** Past this many lanes and boxes, no time is spent on having fewer lines cross. */
const MOST_TO_UNTANGLE = 3000;

/** `width` is that of its longest name. `rows` are fewer than its members while it is folded. */
export type Sized = Group & { width: number; rows: number };

export interface Box extends Point {
  members: string[];
  rows: number;
  width: number;
  height: number;
}

export interface Layout {
  boxes: Box[];
  /** The box at `to` depends on that at `from`. `path` is SVG. */
  edges: { from: number; to: number; path: string }[];
  width: number;
  height: number;
}

/** `undefined` if it is too large to draw. */
export function layOut(groups: Sized[]): Layout | undefined {
  const indexOf = new Map(groups.map(({ members }, index) => [members[0], index]));
  const links = groups.flatMap(({ parents }, to) => parents.map((path) => ({ from: indexOf.get(path) as number, to })));
  const depthOf = (index: number): number => groups[index]?.depth ?? 0;
  const lanes = links.reduce((sum, { from, to }) => sum + depthOf(to) - depthOf(from), 0);
  if (lanes > MOST.lanes || groups.some(({ depth }) => depth >= MOST.columns)) return undefined;

  const graph = new Graph<GraphLabel, NodeLabel, EdgeLabel>();
  graph.setGraph({ rankdir: "LR", align: "UL", ranker: "tight-tree", nodesep: 14, edgesep: 14, ranksep: 72 });
  for (const [index, { width, rows }] of groups.entries())
    graph.setNode(String(index), { width: width + 2 * PADDING, height: rows * ROW_HEIGHT + 2 * PADDING });
  for (const { from, to } of links) graph.setEdge(String(from), String(to), {});
  layout(graph, { disableOptimalOrderHeuristic: lanes + groups.length > MOST_TO_UNTANGLE, useDynamic: false });

  const nodes = groups.map((_group, index) => graph.node(String(index)) as NodeLabel & Point);
  // By its middle, the width of each column. Every box takes all of it, so that its lines start clear of the others.
  const columns = new Map<number, number>();
  for (const { x, width } of nodes) columns.set(x, Math.max(width, columns.get(x) ?? 0));
  const boxes = groups.map(({ members, rows }, index): Box => {
    const { x, y, height } = nodes[index] as NodeLabel & Point;
    const width = columns.get(x) as number;
    return { members, rows, x: x - width / 2, y: y - height / 2, width, height };
  });
  const edges = links.map(({ from, to }) => {
    const passed =
      graph
        .edge(String(from), String(to))
        .points?.slice(1, -1)
        .filter(({ x }) => columns.has(x)) ?? [];
    return { from, to, path: pathThrough([nodes[from], ...passed, nodes[to]] as Point[], columns) };
  });
  const { width = 0, height = 0 } = graph.graph();
  return { boxes, edges, width, height };
}

/** `stops` are in the middle of their columns: a box, any lanes, and a box. */
function pathThrough(stops: Point[], columns: Map<number, number>): string {
  const half = ({ x }: Point): number => (columns.get(x) as number) / 2;
  return stops
    .slice(1)
    .map((stop, index) => {
      const last = stops[index] as Point;
      const [left, right] = [last.x + half(last), stop.x - half(stop)];
      const bend = (left + right) / 2;
      return `${index === 0 ? "M" : "L"}${left} ${last.y}C${bend} ${last.y} ${bend} ${stop.y} ${right} ${stop.y}`;
    })
    .join("");
}
