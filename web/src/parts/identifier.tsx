import { Fragment, type ReactNode } from "react";

/** An address or attribute path that wraps after its dots, and not in the middle of a name. */
export function Identifier({ children }: { children: string }): ReactNode {
  return (
    <code>
      {children.split(/(?<=\.)/).map((part, index) => (
        <Fragment key={index}>
          {part}
          <wbr />
        </Fragment>
      ))}
    </code>
  );
}
