import type { ReactNode } from "react";
import type { Hold } from "../../../src/ledger/records.ts";
import { act } from "../data/api.ts";
import { Action } from "./action.tsx";
import { Command } from "./command.tsx";
import { Reason } from "./reason.tsx";

export function Objections({ hold }: { hold: Hold }): ReactNode {
  return (
    <ul className="reasons">
      {hold.objections.map(({ guard, reason, commands = [] }) => (
        <li key={guard + reason}>
          <p>
            <Reason>{reason}</Reason>
          </p>
          {commands.map((command) => (
            <Command key={command}>{command}</Command>
          ))}
        </li>
      ))}
    </ul>
  );
}

/** `children` says what will be applied. */
export function Approve({ hold, title, children }: { hold: Hold; title: string; children: ReactNode }): ReactNode {
  const id = hold.approval;
  if (id === undefined) return null;
  const body = (
    <>
      <Objections hold={{ objections: hold.objections.map(({ guard, reason }) => ({ guard, reason })) }} />
      {children}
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
      confirm={{ title, body, label: "Approve and apply" }}
    >
      Approve
    </Action>
  );
}
