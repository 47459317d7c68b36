import { type ReactNode, useLayoutEffect, useRef } from "react";

/** Keeps to its last line, unless the reader has scrolled up. */
export function Log({ lines }: { lines: string[] }): ReactNode {
  const box = useRef<HTMLDivElement>(null);
  const following = useRef(true);
  useLayoutEffect(() => {
    if (following.current) box.current?.scrollTo({ top: box.current.scrollHeight });
  });
  return (
    <div
      ref={box}
      className="log"
      role="log"
      aria-label="Log"
      aria-live="off"
      // biome-ignore lint/a11y/noNoninteractiveTabindex: not every browser lets the keyboard reach what scrolls
      tabIndex={0}
      onScroll={({ currentTarget: { scrollHeight, scrollTop, clientHeight } }) => {
        following.current = scrollHeight - scrollTop - clientHeight < 24;
      }}
    >
      {lines.length > 0 ? lines.join("\n") : "Waiting for output…"}
    </div>
  );
}
