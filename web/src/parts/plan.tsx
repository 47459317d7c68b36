import type { ReactNode } from "react";
import { count } from "../../../src/base/words.ts";
import type { Action } from "../../../src/engine/formats/plan.ts";
import { describeContents } from "../../../src/ledger/destroyed-text.ts";
import type { PlannedChange, PlanSummary } from "../../../src/ledger/plan-records.ts";
import { Difference } from "./difference.tsx";
import { Identifier } from "./identifier.tsx";
import { LiveChanges } from "./live-changes.tsx";
import { Empty } from "./notice.tsx";

const SIGNS: Record<Action, string> = {
  delete: "−",
  replace: "±",
  invoke: "!",
  forget: "×",
  update: "~",
  move: "→",
  import: "←",
  create: "+",
};
/** Resources whose attributes are shown without a click. */
const UNFOLDED = 12;

export function Counts({ counts }: Pick<PlanSummary, "counts">): ReactNode {
  return (
    <span className="counts">
      {(Object.keys(SIGNS) as Action[])
        .filter((action) => counts[action])
        .map((action) => (
          <span key={action} data-action={action}>
            {counts[action]} to {action}
          </span>
        ))}
    </span>
  );
}

export function Plan({ plan }: { plan: PlanSummary }): ReactNode {
  const { asked: changes = plan.changes, live = [], outputs, omitted } = plan;
  if (changes.length + live.length + outputs.length === 0 && !omitted) return <Empty title="The plan had no changes" />;
  return (
    <div className="plan">
      {live.length > 0 && <h3 className="plan-group">asked for by git</h3>}
      {live.length > 0 && changes.length === 0 && !omitted && <p className="plan-note">No change to any resource.</p>}
      {changes.map((change, index) => (
        <Resource key={index} change={change} open={index < UNFOLDED && change.action !== "create"} />
      ))}
      {omitted && <p className="plan-note">{count(omitted, "more change")} left out for size: see the log.</p>}
      {outputs.length > 0 && (
        <p className="plan-note">
          Outputs that change: <code>{outputs.join(", ")}</code>
        </p>
      )}
      <LiveChanges live={live} />
    </div>
  );
}

function Resource({ change, open }: { change: PlannedChange; open: boolean }): ReactNode {
  const { action, address, name, attributes } = change;
  const along = describeContents(change);
  // A replacement makes every computed attribute unknown, which would bury the one that caused it.
  const unknown = attributes.filter(
    ({ after, forcesReplacement }) => after === "(known after apply)" && !forcesReplacement,
  );
  const known = attributes.filter((attribute) => !unknown.includes(attribute));
  const heading = (
    <>
      <span className="action" data-action={action}>
        <span aria-hidden="true">{SIGNS[action]}</span> {action}
      </span>
      <span className="named">
        {name && <strong>{name}</strong>}
        <Identifier>{address}</Identifier>
        {along && <span>{along}</span>}
      </span>
    </>
  );
  if (attributes.length === 0) return <p className="resource">{heading}</p>;
  return (
    <details open={open}>
      <summary className="resource">{heading}</summary>
      <dl className="attributes">
        {known.map(({ path, before, after, forcesReplacement }) => (
          <div key={path}>
            <dt>
              <Identifier>{path}</Identifier>{" "}
              {forcesReplacement && <span className="tag danger">forces replacement</span>}
            </dt>
            <dd>
              <Difference before={before} after={after} />
            </dd>
          </div>
        ))}
        {unknown.length > 0 && (
          <div>
            <dt>known after apply</dt>
            <dd>{unknown.map(({ path }) => path).join(", ")}</dd>
          </div>
        )}
      </dl>
    </details>
  );
}
