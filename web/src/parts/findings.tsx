import type { ReactNode } from "react";
import type { Finding } from "../../../src/ledger/drift-records.ts";
import { Difference } from "./plan.tsx";
import { StackLink } from "./stack-link.tsx";
import { Time } from "./time.tsx";

/** A finding with a `stack` is shown among others of its cause, and one without among others of its stack. */
export function Findings({ findings }: { findings: (Finding & { stack?: string })[] }): ReactNode {
  return (
    <ul className="findings">
      {findings.map(({ stack, address, path, cause, actor, wanted, found, evidence, changedAt, firstSeen }) => (
        <li key={[stack, address, path, cause, actor].join()}>
          <div>
            <p>
              {stack === undefined ? (
                <span className="tag">{actor ? `${cause}: ${actor}` : cause}</span>
              ) : (
                <StackLink path={stack} />
              )}{" "}
              <code>{address}</code>
            </p>
            <p className="quiet">
              {evidence} · <Time at={changedAt ?? firstSeen} />
            </p>
          </div>
          <div className="finding-values">
            <code className="quiet">{path}</code>
            <Difference before={wanted} after={found} />
          </div>
        </li>
      ))}
    </ul>
  );
}
