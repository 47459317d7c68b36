import type { ReactNode } from "react";
import type { Phase } from "../../../src/ledger/records.ts";
import type { StackRow } from "../../../src/server/api-types.ts";
import { Time } from "./time.tsx";

const PHASES: Record<Phase, string> = {
  waiting: "waiting",
  hooks: "running hooks",
  init: "initialising",
  recover: "recovering",
  plan: "planning",
  judge: "judging the plan",
  apply: "applying",
  record: "recording",
};

/** What the daemon is doing about a stack, or when it next will. */
export function Progress({
  of: { running, waiting, requested, planning },
}: {
  of: Pick<StackRow, "running" | "waiting" | "requested" | "planning">;
}): ReactNode {
  if (running) {
    return (
      <span className="tag busy">{running.intent === "drift" ? "checking for drift" : PHASES[running.phase]}</span>
    );
  }
  if (planning) return <span className="tag">plan requested</span>;
  if (waiting === undefined) return requested ? <span className="tag">sync requested</span> : null;
  if (waiting.until === undefined) return <span className="tag">waits for a {waiting.for}</span>;
  return (
    <span className="tag">
      {waiting.for === "retry" ? "retry" : "window opens"} <Time at={waiting.until} />
    </span>
  );
}
