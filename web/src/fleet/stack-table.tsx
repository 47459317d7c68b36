import { memo, type ReactNode, type RefObject, useEffect, useRef, useState } from "react";
import type { StackRow } from "../../../src/server/api-types.ts";
import { Link, stackAddress } from "../data/route.tsx";
import { Progress } from "../parts/progress.tsx";
import { StackName } from "../parts/stack-link.tsx";
import { State } from "../parts/state.tsx";
import { Time } from "../parts/time.tsx";

const ROW_HEIGHT = 37;
/** Rows are drawn in blocks of this many: those on the screen, and one more on each side. */
const BLOCK = 20;

/** The rows of `body` that are on or near the screen. */
function useVisibleRows(body: RefObject<HTMLElement | null>): [first: number, end: number] {
  const [first, setFirst] = useState(0);
  const [span, setSpan] = useState(4 * BLOCK);
  useEffect(() => {
    const measure = (): void => {
      const above = -(body.current?.getBoundingClientRect().top ?? 0) / ROW_HEIGHT;
      setFirst(Math.max(0, Math.floor(above / BLOCK) - 1) * BLOCK);
      setSpan(Math.ceil(innerHeight / ROW_HEIGHT) + 3 * BLOCK);
    };
    measure();
    addEventListener("scroll", measure, { passive: true });
    addEventListener("resize", measure);
    return () => {
      removeEventListener("scroll", measure);
      removeEventListener("resize", measure);
    };
  }, [body]);
  return [first, first + span];
}

export function StackTable({ stacks }: { stacks: StackRow[] }): ReactNode {
  const body = useRef<HTMLTableSectionElement>(null);
  const [from, end] = useVisibleRows(body);
  const first = Math.min(from, stacks.length);
  const gap = (rows: number): ReactNode => rows > 0 && <tr className="gap" style={{ height: rows * ROW_HEIGHT }} />;
  return (
    <table className="stacks" aria-label="Stacks" aria-rowcount={stacks.length + 1}>
      <thead>
        <tr>
          <th>State</th>
          <th>Stack</th>
          <th className="wide-only">Why</th>
          <th className="wide-only end">Applied</th>
        </tr>
      </thead>
      <tbody ref={body}>
        {gap(first)}
        {stacks.slice(first, end).map((row, index) => (
          <Row key={row.path} row={row} number={first + index + 2} />
        ))}
        {gap(stacks.length - end)}
      </tbody>
    </table>
  );
}

const Row = memo(({ row, number }: { row: StackRow; number: number }): ReactNode => {
  const { path, state, reasons, paused, appliedAt } = row;
  return (
    <tr aria-rowindex={number} style={{ height: ROW_HEIGHT }}>
      <td>
        <State state={state} />
      </td>
      <td className="keeps-end" title={path}>
        <bdi>
          <Link className="stack-link" data-row to={stackAddress(path)}>
            <StackName path={path} />
          </Link>
        </bdi>
      </td>
      <td className="wide-only quiet" title={reasons.join("\n")}>
        {paused && <span className="tag">paused</span>} <Progress of={row} /> {reasons[0]}
      </td>
      <td className="wide-only end quiet">{appliedAt ? <Time at={appliedAt} /> : "never"}</td>
    </tr>
  );
});
