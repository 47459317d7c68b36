import { memo, type ReactNode, type SyntheticEvent, useEffect, useMemo, useRef, useState } from "react";
import type { StackRow } from "../../../src/server/api-types.ts";
import { Link, stackAddress, useRoute } from "../data/route.tsx";
import { HealthIcon } from "../parts/health.tsx";
import { Empty } from "../parts/notice.tsx";
import { byUrgency, StateIcon } from "../parts/state.tsx";
import { groupsOf, PADDING, ROW_HEIGHT, type Vertex } from "./groups.ts";
import type { Box, Layout, Sized } from "./layout.ts";
import { useLayout } from "./use-layout.ts";

/** The rows of a folded box. */
const FOLDED = 9;
const LEAST_WIDTH = 130;
/** A row's icons and padding. */
const BESIDE_NAME = 64;
/** The boldest that `.node` gets. */
const FONT = "540 13px Inter, system-ui, sans-serif";

/** The directory that every stack is in, which the labels leave out. */
function commonDirectory(stacks: Vertex[]): string {
  let directory = stacks[0]?.path.replace(/[^/]*$/, "") ?? "";
  while (!stacks.every(({ path }) => path.startsWith(directory))) directory = directory.replace(/[^/]*\/$/, "");
  return directory;
}

/** `unfolded` holds the first member of each box that is to show all its stacks. No name is cut off. */
function sized(vertices: Vertex[], unfolded: string[]): Sized[] {
  const skip = commonDirectory(vertices).length;
  const ruler = document.createElement("canvas").getContext("2d") as CanvasRenderingContext2D;
  ruler.font = FONT;
  return groupsOf(vertices).map((group) => {
    const { members } = group;
    const widths = members.map((path) => Math.ceil(ruler.measureText(path.slice(skip)).width) + BESIDE_NAME);
    const rows = unfolded.includes(members[0] ?? "") ? members.length : Math.min(FOLDED, members.length);
    return { ...group, rows, width: Math.max(LEAST_WIDTH, ...widths) };
  });
}

export function Drawing({ stacks, found }: { stacks: StackRow[]; found: Set<StackRow> }): ReactNode {
  const [unfolded, setUnfolded] = useState<string[]>([]);
  // States change many times a second during a sync, and the shape hardly ever.
  const shape = JSON.stringify(stacks.map(({ path, dependsOn }) => ({ path, dependsOn })));
  const layout = useLayout(useMemo(() => sized(JSON.parse(shape), unfolded), [shape, unfolded]));
  const focus = useRoute().searchParams.get("focus");
  if (layout === undefined) return <p className="empty loading">Laying out the graph…</p>;
  if (typeof layout === "string") {
    return (
      <Empty title={layout === "failed" ? "The graph could not be laid out" : "This graph is too large to draw whole"}>
        <p>Search for a stack, or choose “Show in the graph” on its page.</p>
      </Empty>
    );
  }
  const byPath = new Map(stacks.map((row) => [row.path, row]));
  const skip = commonDirectory(stacks).length;
  return (
    <Lines {...layout} start={layout.boxes.find(({ members }) => members.includes(focus ?? "")) ?? layout.boxes[0]}>
      {layout.boxes.map(({ members, rows, x, y, width, height }, index) => {
        const all = members.flatMap((path) => byPath.get(path) ?? []).sort(byUrgency);
        const shown = rows < all.length ? all.slice(0, rows - 1) : all;
        return (
          <ul
            key={members[0]}
            className="box"
            data-box={index}
            style={{ left: x, top: y, width, height, padding: PADDING - 1 }}
          >
            {shown.map((row) => (
              <Node key={row.path} row={row} skip={skip} found={found.has(row)} />
            ))}
            {shown !== all && (
              <li style={{ height: ROW_HEIGHT }}>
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

interface LinesProps extends Layout {
  /** The box to bring into view. */
  start: Box | undefined;
  children: ReactNode;
}

/** Holds which box is pointed at, apart from the boxes, so that pointing redraws its lines and nothing else. */
function Lines({ boxes, edges, width, height, start, children }: LinesProps): ReactNode {
  const drawing = useRef<HTMLDivElement>(null);
  // The corner of a large drawing may be empty. Unfolding a box keeps `start`, and so the reader's place.
  useEffect(() => {
    const panel = drawing.current?.parentElement;
    if (!start || !panel) return;
    panel.scrollTo(start.x - Math.max(0, panel.clientWidth - start.width) / 2, start.y - panel.clientHeight / 3);
  }, [start?.members[0]]);
  const [active, setActive] = useState<number>();
  const all = useMemo(() => edges.map(({ path }) => path).join(""), [edges]);
  const own = edges.filter(({ from, to }) => from === active || to === active);
  const ends = [...new Set(own.flatMap(({ from, to }) => [from, to]))].flatMap((index) => boxes[index] ?? []);
  const point = ({ target }: SyntheticEvent): void =>
    setActive(Number((target as Element).closest<HTMLElement>("[data-box]")?.dataset.box));
  const leave = (): void => setActive(undefined);
  return (
    // biome-ignore lint/a11y/noStaticElementInteractions: it only follows the pointer and the focus of the links inside
    <div
      ref={drawing}
      className="drawing"
      style={{ width, height }}
      onPointerOver={point}
      onFocus={point}
      onPointerLeave={leave}
      onBlur={leave}
    >
      <svg width={width} height={height} aria-hidden="true">
        <path className="all" d={all} />
        {own.length > 0 && (
          <g className="active">
            <path d={own.map(({ path }) => path).join("")} />
            {ends.map(({ members, x, y, width, height }) => (
              <rect key={members[0]} x={x} y={y} width={width} height={height} rx={8} />
            ))}
          </g>
        )}
      </svg>
      {children}
    </div>
  );
}

const Node = memo(({ row, skip, found }: { row: StackRow; skip: number; found: boolean }): ReactNode => {
  const { path, state, health, dependsOn } = row;
  const standing = health === "unhealthy" ? `${state}, ${health}` : state;
  return (
    <li style={{ height: ROW_HEIGHT }}>
      <Link
        to={stackAddress(path)}
        className={found ? "node" : "node faint"}
        data-state={state}
        data-row={found || undefined}
        aria-label={`${path}, ${standing}`}
        title={[`${path}: ${standing}`, ...dependsOn.map((one) => `needs ${one}`)].join("\n")}
      >
        <StateIcon state={state} />
        <bdi>{path.slice(skip)}</bdi>
        {health === "unhealthy" && <HealthIcon health={health} />}
      </Link>
    </li>
  );
});
