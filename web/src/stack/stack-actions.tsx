import type { ReactNode } from "react";
import { destroysOf } from "../../../src/ledger/destroyed-text.ts";
import { isSettled } from "../../../src/reconcile/status.ts";
import type { Accepted, ShownRun, StackDetail, StackRow } from "../../../src/server/api-types.ts";
import { act } from "../data/api.ts";
import { navigate, stackAddress, useRoute } from "../data/route.tsx";
import { Action } from "../parts/action.tsx";
import { Destroyed } from "../parts/hold.tsx";
import { Counts } from "../parts/plan.tsx";
import { Commit } from "../parts/revision.tsx";

/** `stack` is absent until it has been read. */
export function Actions({ row, stack }: { row: StackRow; stack: StackDetail | undefined }): ReactNode {
  const { path, state, paused } = row;
  const manual = state === "manual" || stack?.definition?.apply === "manual";
  const { preview } = stack ?? {};
  const chosen = useRoute().searchParams.get("run");
  const hasWork = state !== "converged" || preview?.outcome === "planned";
  const isShown = !stack?.hold && (chosen ?? preview?.id) === preview?.id;
  const seen = manual && hasWork && isShown && preview?.current && preview.preview?.plan ? preview : undefined;
  const body = <p>Only a person applies this stack. It is planned now, and applied unless a guard holds the plan.</p>;
  async function plan(): Promise<Accepted> {
    const accepted = await act("/api/plan", { stack: path });
    navigate(stackAddress(path, { tab: "plan" }));
    return accepted;
  }
  return (
    <div className="buttons">
      <Action run={() => act(paused ? "/api/resume" : "/api/pause", { stack: path })}>
        {paused ? "Resume" : "Pause"}
      </Action>
      {isSettled({ state }) && <Action run={() => act("/api/drift/check", { stacks: [path] })}>Check for drift</Action>}
      {stack?.definition?.error === undefined && <Action run={plan}>Plan</Action>}
      {seen ? (
        <ApplyPlan path={path} preview={seen} />
      ) : (
        <Action
          run={() => act("/api/sync", { stacks: [path] })}
          confirm={manual ? { title: `Sync ${path}?`, body, label: "Plan and apply" } : undefined}
        >
          Sync
        </Action>
      )}
    </div>
  );
}

function ApplyPlan({ path, preview }: { path: string; preview: ShownRun }): ReactNode {
  const destroys = preview.plan && destroysOf(preview.plan);
  const body = (
    <>
      <p className="facts">
        {preview.plan && <Counts counts={preview.plan.counts} />}
        <Commit revision={preview.revision} />
      </p>
      {destroys && <Destroyed {...destroys} />}
      <p className="quiet">
        The stack is planned again, and applied only if that is still this plan. Any other is held for you to look at.
        The guards still judge it.
      </p>
    </>
  );
  // The key withdraws an open question when a newer plan arrives, which the reader has not seen.
  return (
    <Action
      key={preview.id}
      primary
      run={() => act("/api/apply", { stack: path, run: preview.id })}
      confirm={{ title: `Apply this plan of ${path}?`, body, label: "Apply" }}
    >
      Apply this plan
    </Action>
  );
}
