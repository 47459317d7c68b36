import type { ReactNode } from "react";
import type { StackDetail } from "../../../src/server/api-types.ts";
import { address } from "../data/api.ts";
import { Link } from "../data/route.tsx";
import { useFolded } from "../parts/folded.tsx";
import { SOURCES, Standing } from "../parts/outside-input.tsx";

const FOLDED = 10;

export function OutsideInputs({ stack: { outsideInputs, outsideUnchecked } }: { stack: StackDetail }): ReactNode {
  const rank = ({ change, unchecked }: (typeof outsideInputs)[number]): number => (change ? 0 : unchecked ? 1 : 2);
  const [shown, more] = useFolded(
    outsideInputs.toSorted((a, b) => rank(a) - rank(b)),
    FOLDED,
    "outside input",
  );
  return (
    outsideInputs.length + outsideUnchecked.length > 0 && (
      <section aria-label="Outside inputs" className="from-outside">
        <h2 className="cause-heading">From outside git</h2>
        <ul className="outside">
          {shown.map((input, index) => (
            <li key={input.name + index}>
              <div>
                <code>{input.name}</code>
                {input.shared && (
                  <p className="facts">
                    <span>{SOURCES[input.kind]}</span>
                    <Link to={address("/objects", { tab: "outside", name: input.name })}>Who reads it</Link>
                  </p>
                )}
              </div>
              <div>
                <Standing {...input} />
              </div>
            </li>
          ))}
        </ul>
        {more}
        {outsideUnchecked.map((note) => (
          <div key={note} className="panel-bottom verbatim">
            <Standing unchecked={note} />
          </div>
        ))}
        <h2 className="cause-heading">From git</h2>
      </section>
    )
  );
}
