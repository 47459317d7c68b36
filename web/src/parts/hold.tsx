import type { ReactNode } from "react";
import { count } from "../../../src/base/words.ts";
import type { Destroys } from "../../../src/ledger/destroy-records.ts";
import type { Hold } from "../../../src/ledger/records.ts";
import { act } from "../data/api.ts";
import { Action } from "./action.tsx";
import { wordingOf } from "./approval-wording.ts";
import { Identifier } from "./identifier.tsx";
import { Reason } from "./reason.tsx";
import { Remedies } from "./remedies.tsx";

/** With `stack`, which is the one that is held, it offers the ways out other than an approval. */
export function Objections({ hold: { objections }, stack }: { hold: Hold; stack?: string }): ReactNode {
  // A command that several objections share comes once, after the last of them.
  const isLast = (command: string, at: number): boolean =>
    !objections.slice(at + 1).some(({ commands }) => commands?.includes(command));
  return (
    <ul className="reasons">
      {objections.map(({ guard, reason, commands = [] }, at) => (
        <li key={guard + reason}>
          <p>
            <Reason>{reason}</Reason>
          </p>
          <Remedies commands={commands.filter((command) => isLast(command, at))} stack={stack} />
        </li>
      ))}
    </ul>
  );
}

interface ApproveProps {
  hold: Hold;
  /** These two describe the held plan, and are left out where the approval is of none. */
  title?: string;
  children?: ReactNode;
}

export function Approve({ hold, title = "Apply this plan?", children }: ApproveProps): ReactNode {
  const id = hold.approval;
  if (id === undefined) return null;
  const wording = wordingOf(hold);
  const isOfPlan = wording.title === undefined;
  const body = (
    <>
      <Objections hold={{ objections: hold.objections.map(({ guard, reason }) => ({ guard, reason })) }} />
      {isOfPlan && children}
      {isOfPlan && hold.destroys && <Destroyed {...hold.destroys} />}
      <p>{wording.effects.join(" ")}</p>
      <p className="quiet">
        Approval <code>{id}</code> covers this and nothing else, and is recorded under your name.
      </p>
    </>
  );
  // The key withdraws an open question when a newer plan arrives, which the reader has not seen.
  return (
    <Action
      key={id}
      primary
      run={() => act("/api/approve", { id })}
      confirm={{ title: wording.title ?? title, body, label: wording.label }}
    >
      Approve
    </Action>
  );
}

export function Destroyed({ items, total }: Destroys): ReactNode {
  return (
    <ul className="destroyed" aria-label="What is destroyed">
      {items.map(({ action, address, name, along }, index) => (
        <li key={index}>
          <span data-action={action}>{action}</span>
          <span>
            {name && <strong>{name}</strong>}
            <Identifier>{address}</Identifier>
            {along && <span>{along}</span>}
          </span>
        </li>
      ))}
      {total > items.length && <li>and {count(total - items.length, "more resource")}: see the plan</li>}
    </ul>
  );
}
