import { useWindowVirtualizer } from "@tanstack/react-virtual";
import { memo, type ReactNode, type Ref, useCallback, useLayoutEffect, useRef, useState } from "react";
import type { StackRow } from "../../../src/server/api-types.ts";
import { Health } from "../parts/health.tsx";
import { Progress } from "../parts/progress.tsx";
import { Reason } from "../parts/reason.tsx";
import { StackLink } from "../parts/stack-link.tsx";
import { State } from "../parts/state.tsx";
import { Time } from "../parts/time.tsx";

/** That of a row of one line. Nothing in a row is cut off, so each is measured once it is drawn. */
const ROW_HEIGHT = 37;

interface TableProps {
  stacks: StackRow[];
  label?: string;
  /** Gives the reasons and the time of each stack's health, in place of those of its state. */
  ofHealth?: boolean;
}

/** Draws only the rows that are on or near the screen. */
export function StackTable({ stacks, label = "Stacks", ofHealth = false }: TableProps): ReactNode {
  const body = useRef<HTMLTableSectionElement>(null);
  const [top, setTop] = useState(0);
  useLayoutEffect(() => setTop(Math.round((body.current?.getBoundingClientRect().top ?? 0) + scrollY)));
  const list = useWindowVirtualizer({
    count: stacks.length,
    estimateSize: () => ROW_HEIGHT,
    getItemKey: useCallback((index: number) => stacks[index]?.path ?? index, [stacks]),
    overscan: 25,
    scrollMargin: top,
    useFlushSync: false,
  });
  const items = list.getVirtualItems();
  const gap = (height: number): ReactNode => height > 0 && <tr className="gap" style={{ height }} />;
  return (
    <table className="stacks wrapping" aria-label={label} aria-rowcount={stacks.length + 1}>
      <thead>
        <tr>
          <th>State</th>
          <th className="wide-only">Health</th>
          <th>Stack</th>
          <th className="wide-only">Why</th>
          <th className="wide-only end">{ofHealth ? "Since" : "Applied"}</th>
        </tr>
      </thead>
      <tbody ref={body}>
        {gap((items[0]?.start ?? top) - top)}
        {items.map(({ key, index }) => (
          <Row key={key} ref={list.measureElement} row={stacks[index] as StackRow} index={index} ofHealth={ofHealth} />
        ))}
        {gap(list.getTotalSize() + top - (items.at(-1)?.end ?? top))}
      </tbody>
    </table>
  );
}

interface RowProps {
  row: StackRow;
  index: number;
  ofHealth: boolean;
  ref: Ref<HTMLTableRowElement>;
}

const Row = memo(({ row, index, ofHealth, ref }: RowProps): ReactNode => {
  const { path, state, reasons, paused, healthReasons, unjudged } = row;
  const at = ofHealth ? row.healthSince : row.appliedAt;
  const lines = ofHealth ? [...healthReasons, unjudged] : [reasons[0]?.split("\n")[0], healthReasons[0]];
  const why = (
    <>
      {paused && <span className="tag">paused</span>} {!ofHealth && <Progress of={row} />}{" "}
      {lines
        .filter((line) => line !== undefined)
        .map((line, number) => (
          <span key={line} className={number > 0 ? "line" : undefined}>
            <Reason of={path}>{line}</Reason>
          </span>
        ))}
    </>
  );
  return (
    <tr ref={ref} data-index={index} aria-rowindex={index + 2}>
      <td>
        <State state={state} />
        <div className="narrow-only">
          <Health {...row} />
        </div>
      </td>
      <td className="wide-only">
        <Health {...row} />
      </td>
      <td>
        <StackLink row path={path} />
        <div className="narrow-only quiet">{why}</div>
      </td>
      <td className="wide-only quiet">{why}</td>
      <td className="wide-only end quiet">{at ? <Time at={at} /> : !ofHealth && "never"}</td>
    </tr>
  );
});
