import { memo, type ReactNode, type SyntheticEvent, useMemo, useState } from "react";
import type { StackRow } from "../../../src/server/api-types.ts";
import { Link, setQuery, stackAddress, useRoute, useTitle } from "../data/route.tsx";
import { Empty } from "../parts/notice.tsx";
import { matching, Search } from "../parts/search.tsx";
import { StackLink } from "../parts/stack-link.tsx";
import { byUrgency, STATE_ORDER, State, StateIcon } from "../parts/state.tsx";
import { type Box, type Layout, layOut, lineage, NODE, PADDING, type Vertex } from "./layout.ts";

export function GraphPage({ stacks }: { stacks: StackRow[] }): ReactNode {
  useTitle("Graph");
  const { searchParams } = useRoute();
  const focus = searchParams.get("focus");
  const query = searchParams.get("q") ?? "";
  const family = useMemo(() => (focus ? lineage(stacks, focus) : stacks), [stacks, focus]);
  const found = matching(family, query);
  const shown = withDependencies(family, found);

  return (
    <>
      <div className="heading">
        <div>
          <h1>Dependencies</h1>
          <p className="quiet">A stack waits for those on its left. Stacks in one box have the same dependencies.</p>
        </div>
      </div>
      <section aria-label="Dependency graph" className="all-stacks">
        <div className="toolbar">
          <Search />
          {focus && (
            <p className="facts">
              <span>
                Around <StackLink path={focus} />
              </span>
              <button type="button" className="plain" onClick={() => setQuery({ focus: undefined })}>
                Show the whole fleet
              </button>
            </p>
          )}
          <p className="facts legend">
            {STATE_ORDER.filter((state) => shown.some((row) => row.state === state)).map((state) => (
              <State key={state} state={state} />
            ))}
          </p>
        </div>
        <div className="panel graph">
          {shown.length === 0 ? (
            <Empty title={stacks.length === 0 ? "There are no stacks to draw" : "No stack matches"} />
          ) : (
            <Drawing stacks={shown} found={new Set(found)} />
          )}
        </div>
      </section>
    </>
  );
}

function withDependencies(stacks: StackRow[], found: StackRow[]): StackRow[] {
  const byPath = new Map(stacks.map((row) => [row.path, row]));
  const reached = new Set(found.map(({ path }) => path));
  for (const path of reached) for (const next of byPath.get(path)?.dependsOn ?? []) reached.add(next);
  return stacks.filter(({ path }) => reached.has(path));
}

/** The directory that every stack is in, which the labels leave out. */
function commonDirectory(stacks: StackRow[]): string {
  let directory = stacks[0]?.path.replace(/[^/]*$/, "") ?? "";
  while (!stacks.every(({ path }) => path.startsWith(directory))) directory = directory.replace(/[^/]*\/$/, "");
  return directory;
}

function curves(edges: Layout["edges"]): string {
  const middle = PADDING + NODE.height / 2;
  return edges
    .map(({ from, to }) => {
      const [y1, y2, bend] = [from.y + middle, to.y + middle, to.x - 32];
      return `M${from.x + from.width} ${y1}H${bend - 32}C${bend} ${y1} ${bend} ${y2} ${to.x} ${y2}`;
    })
    .join("");
}

function Drawing({ stacks, found }: { stacks: StackRow[]; found: Set<StackRow> }): ReactNode {
  const [unfolded, setUnfolded] = useState<string[]>([]);
  // States change many times a second during a sync, and the shape hardly ever.
  const shape = JSON.stringify(stacks.map(({ path, dependsOn }) => ({ path, dependsOn })));
  const layout = useMemo(() => layOut(JSON.parse(shape) as Vertex[], unfolded), [shape, unfolded]);
  const byPath = new Map(stacks.map((row) => [row.path, row]));
  const skip = commonDirectory(stacks).length;
  return (
    <Lines {...layout}>
      {layout.boxes.map(({ members, rows, x, y, width }, index) => {
        const all = members.map((path) => byPath.get(path) as StackRow).sort(byUrgency);
        const shown = rows < all.length ? all.slice(0, rows - 1) : all;
        return (
          <ul
            key={members[0]}
            className="box"
            data-box={index}
            style={{ left: x, top: y, width, padding: PADDING - 1 }}
          >
            {shown.map((row) => (
              <Node key={row.path} row={row} skip={skip} found={found.has(row)} />
            ))}
            {shown !== all && (
              <li style={{ height: NODE.height }}>
                <button
                  type="button"
                  className="node plain"
                  onClick={() => setUnfolded([...unfolded, members[0] ?? ""])}
                >
                  and {all.length - shown.length} more
                </button>
              </li>
            )}
          </ul>
        );
      })}
    </Lines>
  );
}

/** Holds which box is pointed at, apart from the boxes, so that pointing redraws two paths and nothing else. */
function Lines({ boxes, edges, width, height, children }: Layout & { children: ReactNode }): ReactNode {
  const [active, setActive] = useState<Box>();
  const all = useMemo(() => curves(edges), [edges]);
  const point = ({ target }: SyntheticEvent): void =>
    setActive(boxes[Number((target as Element).closest<HTMLElement>("[data-box]")?.dataset.box)]);
  return (
    // biome-ignore lint/a11y/noStaticElementInteractions: it only follows the pointer and the focus of the links inside
    <div className="drawing" style={{ width, height }} onPointerOver={point} onFocus={point}>
      <svg width={width} height={height} aria-hidden="true">
        <path d={all} />
        <path className="active" d={curves(edges.filter(({ from, to }) => from === active || to === active))} />
      </svg>
      {children}
    </div>
  );
}

const Node = memo(({ row, skip, found }: { row: StackRow; skip: number; found: boolean }): ReactNode => {
  const { path, state, dependsOn } = row;
  return (
    <li style={{ height: NODE.height }}>
      <Link
        to={stackAddress(path)}
        className={found ? "node" : "node faint"}
        data-state={state}
        data-row={found || undefined}
        aria-label={`${path}, ${state}`}
        title={[`${path}: ${state}`, ...dependsOn.map((one) => `needs ${one}`)].join("\n")}
      >
        <StateIcon state={state} />
        <span className="keeps-end">
          <bdi>{path.slice(skip)}</bdi>
        </span>
      </Link>
    </li>
  );
});
