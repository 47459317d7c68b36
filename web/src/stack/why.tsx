import type { ReactNode } from "react";
import { isKeepable } from "../../../src/drift/keepable.ts";
import type { DaemonView, StackDetail } from "../../../src/server/api-types.ts";
import { Link } from "../data/route.tsx";
import { PutBack } from "../drift/put-back.tsx";
import { FindingsByCause } from "../parts/findings.tsx";
import { Approve, Objections } from "../parts/hold.tsx";
import { Keep } from "../parts/keep.tsx";
import { Counts } from "../parts/plan.tsx";
import { Progress } from "../parts/progress.tsx";
import { Reason } from "../parts/reason.tsx";
import { Remedies } from "../parts/remedies.tsx";
import { meaningOf, State } from "../parts/state.tsx";
import { Time } from "../parts/time.tsx";
import { Removed } from "./removed.tsx";
import { StackHealth } from "./stack-health.tsx";

export function Why({ stack, daemon }: { stack: StackDetail; daemon: DaemonView }): ReactNode {
  const { path, state, hold, paused, findings, run } = stack;
  const collapse = hold?.objections.some(({ guard }) => guard === "collapse");
  const unreadable = state === "failed" && stack.definition?.error !== undefined;
  const reasons = [...new Set(stack.reasons)].filter(
    (reason) => !hold?.objections.some((one) => one.reason === reason),
  );
  return (
    <section aria-label="Why" className="panel why" data-state={state}>
      <div className="why-top">
        <div className="why-text">
          <p className="why-state">
            <output aria-label="State">
              <State state={state} />
            </output>
            <span className="quiet">
              {unreadable ? "Its files cannot be read, so nothing has run." : meaningOf(stack)}
            </span>
            <Progress of={stack} />
          </p>
          {hold && <Objections hold={hold} stack={path} />}
          {state === "drifted" && (
            <div className="buttons">
              <PutBack findings={findings.map((finding) => ({ ...finding, stack: path }))} />
              {findings.some(isKeepable) && <Keep stacks={[path]} daemon={daemon} />}
            </div>
          )}
          {state !== "removed" && (state !== "drifted" || findings.length === 0) && reasons.length > 0 && (
            <ul className="reasons">
              {reasons.map((reason) => (
                <li key={reason}>
                  <p>
                    <Reason of={path}>{reason}</Reason>
                  </p>
                </li>
              ))}
            </ul>
          )}
          <Remedies commands={stack.commands} stack={path} />
          {state === "removed" && <Removed stack={stack} />}
          {paused && (
            <p>
              <span className="tag">paused</span> by {paused.by}, <Time at={paused.at} />
              {paused.reason && `: ${paused.reason}`}
            </p>
          )}
        </div>
        {stack.gated && (
          <Link className="button" to="/rollout">
            Review the rollout
          </Link>
        )}
        {/* A collapse, a halt and a wave are approved elsewhere. Here it would pass for an approval of this stack's plan. */}
        {hold && !collapse && !stack.gated && (
          <Approve hold={hold} title={state === "removed" ? `Destroy ${path}?` : `Apply the plan of ${path}?`}>
            {run?.plan && <Counts counts={run.plan.counts} />}
          </Approve>
        )}
      </div>
      <StackHealth stack={stack} />
      <FindingsByCause findings={findings} />
    </section>
  );
}
