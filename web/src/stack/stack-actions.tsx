import type { ReactNode } from "react";
import { isSettled } from "../../../src/reconcile/status.ts";
import type { StackRow } from "../../../src/server/api-types.ts";
import { act } from "../data/api.ts";
import { Action } from "../parts/action.tsx";

export function Actions({ row: { path, state, paused }, manual }: { row: StackRow; manual: boolean }): ReactNode {
  const drifted = state === "drifted";
  const body = drifted
    ? "This plans the stack and applies what git has, which undoes the changes found in the cluster. The guards still judge the plan."
    : "Only a person applies this stack. It is planned now, and applied unless a guard holds the plan.";
  const confirm =
    drifted || manual || state === "manual"
      ? { title: `Sync ${path}?`, body: <p>{body}</p>, label: "Plan and apply" }
      : undefined;
  return (
    <div className="buttons">
      <Action run={() => act(paused ? "/api/resume" : "/api/pause", { stack: path })}>
        {paused ? "Resume" : "Pause"}
      </Action>
      {isSettled({ state }) && <Action run={() => act("/api/drift/check", { stacks: [path] })}>Check for drift</Action>}
      <Action run={() => act("/api/sync", { stacks: [path], force: drifted })} confirm={confirm}>
        Sync
      </Action>
    </div>
  );
}
