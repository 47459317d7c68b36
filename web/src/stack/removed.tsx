import type { ReactNode } from "react";
import type { StackDetail } from "../../../src/server/api-types.ts";
import { act } from "../data/api.ts";
import { Action } from "../parts/action.tsx";
import { Destroy, Forget, Move } from "../parts/removed-actions.tsx";

/** How far a removed stack's destroy has come, and the ways to settle it. */
export function Removed({ stack: { path, reasons, hold, paused, heirs = [] } }: { stack: StackDetail }): ReactNode {
  return (
    <>
      {reasons
        .filter((reason) => !reason.startsWith("gone from git"))
        .map((reason) => (
          <p key={reason} className="verbatim">
            {reason}
          </p>
        ))}
      {hold && hold.approval === undefined && (
        <p>This destroy cannot be approved. Settle what it is held for and plan it again, or forget the stack.</p>
      )}
      {paused && <p>It cannot be destroyed while it is paused.</p>}
      <div className="buttons">
        {paused && <Action run={() => act("/api/resume", { stack: path })}>Resume</Action>}
        {!paused && hold?.approval === undefined && <Destroy path={path} />}
        <Forget path={path} />
        <Move path={path} heirs={heirs} />
      </div>
    </>
  );
}
