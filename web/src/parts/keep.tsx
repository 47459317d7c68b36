import type { ReactNode } from "react";
import type { DaemonView } from "../../../src/server/api-types.ts";
import { act } from "../data/api.ts";
import { Action } from "./action.tsx";
import { isOpen, PullRequests } from "./pull-requests.tsx";

interface KeepProps {
  stacks: string[];
  /** The one group of drift to keep. */
  group?: string;
  daemon: DaemonView;
  label?: string;
}

/** Has the daemon run `fix --keep` for these stacks, and open the result as a pull request. */
export function Keep({ stacks, group, daemon, label = "Keep it in a pull request" }: KeepProps): ReactNode {
  if (!daemon.forge) return null;
  return (
    <div className="buttons">
      <Action run={() => act("/api/keep/pull-request", { stacks, group }).then(isOpen)}>{label}</Action>
      <PullRequests daemon={daemon} kind="keep" about={stacks} group={group} />
    </div>
  );
}
