import type { ReactNode } from "react";
import { describeObject } from "../../../src/kube/objects.ts";
import type { LiveChange } from "../../../src/ledger/drift-records.ts";
import { byFate, describeLiveChange, fieldOf } from "../../../src/ledger/live-change-text.ts";
import { Difference } from "./difference.tsx";
import { useFolded } from "./folded.tsx";
import { Identifier } from "./identifier.tsx";
import { Time } from "./time.tsx";

const FOLDED = 10;

/** What has changed outside git, in a group for each thing that a plan can do to it. */
export function LiveChanges({ live }: { live: LiveChange[] }): ReactNode {
  return byFate(live).map((group) => <Group key={group.heading} {...group} />);
}

function Group({ heading, changes }: { heading: string; changes: LiveChange[] }): ReactNode {
  const [shown, more] = useFolded(changes, FOLDED, "live change");
  return (
    <section aria-label={heading} className="live-changes" data-fate={changes[0]?.fate}>
      <h3 className="plan-group">{heading}</h3>
      <ul className="findings">
        {shown.map((change, index) => (
          <Change key={index} change={change} />
        ))}
      </ul>
      {more}
    </section>
  );
}

function Change({ change }: { change: LiveChange }): ReactNode {
  const { address, object, cause, actor, changedAt, deferred } = change;
  const { wanted, found } = change.part ?? change;
  const field = fieldOf(change);
  return (
    <li>
      <div>
        <p>
          <strong>{object && describeObject(object)}</strong> <Identifier>{address}</Identifier>
        </p>
        <p className="quiet">
          <span className="tag">{cause}</span>{" "}
          {actor ? (
            <>
              by <strong className="actor">{actor}</strong>
            </>
          ) : (
            "nothing says by whom"
          )}
          {changedAt && (
            <>
              , <Time at={changedAt} />
            </>
          )}
        </p>
      </div>
      {field === undefined ? (
        <p>{describeLiveChange(change)}</p>
      ) : (
        <div className="finding-values">
          <p className="quiet">
            <Identifier>{field}</Identifier>
          </p>
          <Difference
            before={deferred ? "(known after apply)" : (wanted ?? "(not set)")}
            after={found ?? "(removed)"}
          />
        </div>
      )}
    </li>
  );
}
