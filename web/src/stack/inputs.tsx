import type { ReactNode } from "react";
import { count } from "../../../src/base/words.ts";
import type { StackDetail } from "../../../src/server/api-types.ts";
import { useFolded } from "../parts/folded.tsx";
import { Empty } from "../parts/notice.tsx";
import { OutsideInputs } from "./outside-inputs.tsx";

const FOLDED = 200;

export function Inputs({ stack }: { stack: StackDetail }): ReactNode {
  return (
    <>
      <OutsideInputs stack={stack} />
      <InputsInGit definition={stack.definition} />
    </>
  );
}

function InputsInGit({ definition }: Pick<StackDetail, "definition">): ReactNode {
  const inputs = definition?.inputs.toSorted((a, b) => Number(b.changed) - Number(a.changed)) ?? [];
  const [shown, more] = useFolded(inputs, FOLDED, "input");
  if (definition === undefined) return <Empty title="This stack is no longer in git" />;
  const { fingerprint, widenings } = definition;
  return (
    <>
      <p className="facts panel-top">
        <span>{count(inputs.length, "input")}</span>
        <span>
          fingerprint <code title={fingerprint}>{fingerprint.slice(0, 12)}</code>
        </span>
      </p>
      {widenings.map(({ at, reason, scope }) => (
        <p key={at + scope + reason} className="panel-top">
          <span className="tag">widened</span> <code>{at}</code> {reason}, so all of <code>{scope}</code> counts.
        </p>
      ))}
      <table className="inputs" aria-label="Inputs">
        <thead>
          <tr>
            <th>Input</th>
            <th className="wide-only">Kind</th>
            <th className="wide-only">Reached through</th>
          </tr>
        </thead>
        <tbody>
          {shown.map(({ name, kind, via, hash, changed }) => (
            <tr key={kind + name}>
              <td>
                <code>{name}</code> {changed && <span className="tag busy">changed</span>}{" "}
                {hash === "absent" && <span className="tag">absent</span>}
              </td>
              <td className="wide-only quiet">{kind}</td>
              <td className="wide-only quiet">{via}</td>
            </tr>
          ))}
        </tbody>
      </table>
      {more}
    </>
  );
}
