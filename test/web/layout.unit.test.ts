import type { Point } from "@dagrejs/dagre";
import fc from "fast-check";
import { expect, it } from "vitest";
import { groupsOf, lineage, type Vertex } from "../../web/src/graph/groups.ts";
import { type Box, type Layout, layOut } from "../../web/src/graph/layout.ts";

const graph = (edges: Record<string, string>): Vertex[] =>
  Object.entries(edges).map(([path, needs]) => ({ path, dependsOn: needs.split(" ").filter(Boolean) }));

/** With boxes of several widths and heights. */
const laidOut = (vertices: Vertex[]): Layout | undefined =>
  layOut(
    groupsOf(vertices).map((group, index) => ({
      ...group,
      rows: group.members.length,
      width: 130 + ((index * 97) % 300),
    })),
  );

/** Points all along an SVG path of `M`, `L` and `C`. */
function pointsOn(path: string): Point[] {
  let at: Point | undefined;
  return [...path.matchAll(/[MLC]([^MLC]+)/g)].flatMap(([, numbers = ""]) => {
    const given = [...numbers.matchAll(/(\S+) (\S+)/g)].map(([, x, y]) => ({ x: Number(x), y: Number(y) }));
    const controls = at ? [at, ...given] : given;
    at = given.at(-1);
    return Array.from({ length: 21 }, (_, step) => along(controls, step / 20));
  });
}

/** De Casteljau's construction. */
function along([first, ...rest]: Point[], t: number): Point {
  if (rest.length === 0) return first as Point;
  const from = [first, ...rest] as Point[];
  const between = (a: Point, b: Point): Point => ({ x: a.x + (b.x - a.x) * t, y: a.y + (b.y - a.y) * t });
  return along(
    rest.map((point, index) => between(from[index] as Point, point)),
    t,
  );
}

const touches = ({ x, y }: Point, box: Box, margin: number): boolean =>
  x > box.x - margin && x < box.x + box.width + margin && y > box.y - margin && y < box.y + box.height + margin;

function forRandomFleets(check: (layout: Layout, vertices: Vertex[]) => void): void {
  // Ids past the last name unknown stacks, and later ones make cycles.
  const needs = fc.array(fc.array(fc.nat(32), { maxLength: 3 }), { minLength: 1, maxLength: 30, size: "max" });
  fc.assert(
    fc.property(needs, (all) => {
      const vertices = all.map((some, index) => ({ path: `s${index}`, dependsOn: some.map((one) => `s${one}`) }));
      check(laidOut(vertices) as Layout, vertices);
    }),
    { seed: 3, numRuns: 150 },
  );
}

it("puts stacks with the same dependencies in one box, and draws no line that others imply", () => {
  const { boxes, edges } = laidOut(graph({ base: "", db: "base", a: "db base", b: "db", c: "base" })) as Layout;
  expect(edges.map(({ from, to }) => `${boxes[from]?.members} > ${boxes[to]?.members}`)).toEqual([
    "base > c",
    "base > db",
    "db > a,b",
  ]);
});

it("finds what a stack needs and what needs it, but not its siblings", () => {
  const family = lineage(graph({ base: "", db: "base", other: "base", app: "db other" }), "db");
  expect(family.map(({ path }) => path)).toEqual(["base", "db", "app"]);
});

it("places every stack once, inside the drawing and without overlap", () => {
  forRandomFleets(({ boxes, width, height }, vertices) => {
    expect(boxes.flatMap(({ members }) => members).sort()).toEqual(vertices.map(({ path }) => path).sort());
    const overlap = (a: Box, b: Box): boolean =>
      a.x < b.x + b.width && b.x < a.x + a.width && a.y < b.y + b.height && b.y < a.y + a.height;
    expect(boxes.filter((a) => boxes.some((b) => a !== b && overlap(a, b)))).toEqual([]);
    expect(
      boxes.filter((box) => box.x < 0 || box.y < 0 || box.x + box.width > width || box.y + box.height > height),
    ).toEqual([]);
  });
});

it("draws each line from a real dependency to its dependents, clear of every other box and of other lines' lanes", () => {
  let skipping = 0;
  forRandomFleets(({ boxes, edges }, vertices) => {
    const needs = new Map(vertices.map(({ path, dependsOn }) => [path, dependsOn]));
    const lanes = edges.flatMap(({ path }) => path.match(/L[^C]+/g) ?? []);
    expect(new Set(lanes).size).toBe(lanes.length);
    skipping += lanes.length;
    for (const edge of edges) {
      const [from, to] = [boxes[edge.from] as Box, boxes[edge.to] as Box];
      expect(from.members).toHaveLength(1);
      for (const path of to.members) expect(needs.get(path)).toContain(from.members[0]);
      const points = pointsOn(edge.path);
      expect(points[0]).toEqual({ x: from.x + from.width, y: from.y + from.height / 2 });
      expect(points.at(-1)).toEqual({ x: to.x, y: to.y + to.height / 2 });
      expect(from.x + from.width).toBeLessThan(to.x);
      const met = boxes.filter((box) =>
        points.some((point) => touches(point, box, box === from || box === to ? -0.01 : 4)),
      );
      expect(met).toEqual([]);
    }
  });
  expect(skipping, "lines that skip a column").toBeGreaterThan(100);
});

it("lays out 2,000 stacks in three environments, and refuses a chain as long", () => {
  const numbers = Array.from({ length: 2000 }, (_, index) => index);
  const fleet = numbers.map((n) => ({ path: `s${n}`, dependsOn: n === 0 ? [] : [`s${n % 3 === 1 ? 0 : n - 1}`] }));
  expect(laidOut(fleet)?.edges).toHaveLength(1999);
  expect(laidOut(numbers.map((n) => ({ path: `s${n}`, dependsOn: [`s${n - 1}`] })))).toBeUndefined();
});
