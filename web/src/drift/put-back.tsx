import type { ReactNode } from "react";
import { count } from "../../../src/base/words.ts";
import { describeObject } from "../../../src/kube/objects.ts";
import type { ShownFinding } from "../../../src/server/api-types.ts";
import { act } from "../data/api.ts";
import { Action } from "../parts/action.tsx";
import { Difference } from "../parts/difference.tsx";
import { Identifier } from "../parts/identifier.tsx";
import { StackName } from "../parts/stack-link.tsx";

export type StackFinding = ShownFinding & { stack: string };

interface PutBackProps {
  findings: StackFinding[];
  /** Other findings, some of which may be in the same resources. */
  among?: StackFinding[];
  /** How many more stacks have the same drift, and are not on the page. */
  unlisted?: number;
  label?: string;
}

/** Undoes those of the findings that can be undone, once a person has seen each of them. */
export function PutBack({ findings, among = [], unlisted = 0, label = "Put it back" }: PutBackProps): ReactNode {
  const chosen = findings.filter(({ putBack }) => putBack);
  if (chosen.length === 0) return null;
  const applied = (finding: StackFinding): string[] =>
    finding.putBack?.by === "apply" ? [JSON.stringify([finding.stack, finding.address])] : [];
  const resources = new Set(chosen.flatMap(applied));
  const along = among.filter((other) => !chosen.includes(other) && applied(other).some((one) => resources.has(one)));
  const keys = [...chosen, ...along].flatMap(({ stack, putBack }) => (putBack ? { stack, key: putBack.key } : []));
  const stacks = [...new Set(chosen.map(({ stack }) => stack))];
  const left = findings.length - chosen.length;
  const body = (
    <>
      <Undone findings={chosen} />
      {along.length > 0 && (
        <>
          <p>A resource is applied as a whole, so this is undone too:</p>
          <Undone findings={along} />
        </>
      )}
      <p className="quiet">
        {left > 0 && `${count(left, "other finding")} cannot be put back from here. `}
        {unlisted > 0 && `This leaves out ${count(unlisted, "stack")} that the page does not list. `}
        Nothing else is undone: a plan that would undo more is held, and the other guards still judge it.
      </p>
    </>
  );
  const title = `Undo ${count(keys.length, "live change")} in ${stacks.length === 1 ? stacks[0] : count(stacks.length, "stack")}?`;
  // The key withdraws an open question when the findings change, since the reader has not seen the new ones.
  return (
    <Action
      key={JSON.stringify(keys)}
      run={() => act("/api/drift/put-back", { findings: keys })}
      confirm={{ title, body, label: "Put back what git has" }}
    >
      {label}
    </Action>
  );
}

function Undone({ findings }: { findings: StackFinding[] }): ReactNode {
  return (
    <ul className="undone">
      {findings.map(({ stack, address, object, path, field, cause, actor, wanted, found, evidence, putBack }) => (
        <li key={stack + putBack?.key}>
          <p>
            <StackName path={stack} /> <Identifier>{address}</Identifier>
          </p>
          <p className="quiet">
            {path === "" ? (
              <>
                {object && `${describeObject(object)}: `}
                {cause === "deleted" ? "it is gone, and is made again" : evidence}
              </>
            ) : (
              <>
                <Identifier>{field ?? path}</Identifier>
                {object && ` of ${describeObject(object)}`}
                {actor && `, set by ${actor}`}
              </>
            )}
          </p>
          <Difference before={found} after={wanted} />
        </li>
      ))}
    </ul>
  );
}
