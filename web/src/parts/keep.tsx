import type { ReactNode } from "react";
import type { DaemonView } from "../../../src/server/api-types.ts";
import { act } from "../data/api.ts";
import { Action } from "./action.tsx";
import { isOpen, PullRequests } from "./pull-requests.tsx";

/** Has the daemon run `fix --keep` for these stacks, and open the result as a pull request. */
export function Keep({ stacks, daemon }: { stacks: string[]; daemon: DaemonView }): ReactNode {
  if (!daemon.forge) return null;
  return (
    <div className="buttons">
      <Action run={() => act("/api/keep/pull-request", { stacks }).then(isOpen)}>Keep it in a pull request</Action>
      <PullRequests daemon={daemon} kind="keep" about={stacks} />
    </div>
  );
}
