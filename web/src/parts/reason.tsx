import { createContext, type ReactNode, useContext, useMemo } from "react";
import type { StackRow } from "../../../src/server/api-types.ts";
import { Link, stackAddress } from "../data/route.tsx";
import { mentionsIn } from "./mentions.ts";

const Known = createContext<ReadonlySet<string>>(new Set());

/** Tells every `Reason` below it which stacks there are. */
export function KnownStacks({
  stacks = [],
  children,
}: {
  stacks: StackRow[] | undefined;
  children: ReactNode;
}): ReactNode {
  // Rows change many times a second during a sync, and their ids hardly ever.
  const ids = stacks.map(({ path }) => path).join("\0");
  return <Known value={useMemo(() => new Set(ids.split("\0")), [ids])}>{children}</Known>;
}

/** A sentence from the daemon, in which each stack but `of` is a link. */
export function Reason({ children, of }: { children: string; of?: string }): ReactNode {
  return mentionsIn(children, useContext(Known)).map(({ text, isStack }, index) =>
    isStack && text !== of ? (
      <Link key={index} to={stackAddress(text)}>
        {text}
      </Link>
    ) : (
      text
    ),
  );
}
