import type { ReactNode } from "react";
import type { Finding } from "../../../src/ledger/drift-records.ts";
import { Difference } from "./difference.tsx";
import { useFolded } from "./folded.tsx";
import { Identifier } from "./identifier.tsx";
import { StackLink } from "./stack-link.tsx";
import { Time } from "./time.tsx";

/** Findings of one cause. Evidence that repeats is given once. */
export function Findings({
  findings,
  limit,
  states,
  actionOf,
}: {
  findings: (Finding & { stack?: string })[];
  limit: number;
  /** By stack, what to say of those whose findings are from before their present state. */
  states?: ReadonlyMap<string, string>;
  /** What can be done about a stack's findings. It goes beside the first of them. */
  actionOf?(stack: string): ReactNode;
}): ReactNode {
  const [shown, more] = useFolded(findings, limit, "finding");
  return (
    <>
      <ul className="findings">
        {shown.map(({ stack, address, path, wanted, found, evidence, changedAt, firstSeen }, index) => (
          <li key={[stack, address, path, index].join()}>
            <div>
              <p>
                {stack !== undefined && <StackLink path={stack} />} <Identifier>{address}</Identifier>{" "}
                {stack !== undefined && states?.has(stack) && <span className="tag">{states.get(stack)}</span>}
              </p>
              <p className="quiet">
                {evidence !== shown[index - 1]?.evidence && `${evidence} · `}
                <Time at={changedAt ?? firstSeen} />
              </p>
              {stack !== undefined && stack !== shown[index - 1]?.stack && actionOf?.(stack)}
            </div>
            <div className="finding-values">
              <p className="quiet">
                <Identifier>{path}</Identifier>
              </p>
              <Difference before={wanted} after={found} />
            </div>
          </li>
        ))}
      </ul>
      {more}
    </>
  );
}

/** The findings of one stack, the rarest cause first: it is the one that a long list would hide. */
export function FindingsByCause({ findings }: { findings: Finding[] }): ReactNode {
  const label = ({ cause, actor }: Finding): string => (actor ? `${cause}: ${actor}` : cause);
  return [...new Set(findings.map(label))]
    .map((name) => ({ name, own: findings.filter((finding) => label(finding) === name) }))
    .sort((a, b) => a.own.length - b.own.length)
    .map(({ name, own }) => (
      <div key={name}>
        <h2 className="cause-heading">{name}</h2>
        <Findings findings={own} limit={2} />
      </div>
    ));
}
