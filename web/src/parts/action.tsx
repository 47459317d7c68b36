import { type ReactNode, useState } from "react";
import type { Accepted } from "../../../src/server/api-types.ts";
import { type Refusal, useIsApprover } from "../data/api.ts";
import { Dialog } from "./dialog.tsx";
import { toast } from "./toast.tsx";

interface ActionProps {
  children: string;
  run(): Promise<Accepted>;
  primary?: boolean;
  /** Asks first. */
  confirm?: { title: string; body: ReactNode; label: string } | undefined;
}

/** A button that only an approver can use. */
export function Action(props: ActionProps): ReactNode {
  const approver = useIsApprover();
  const [busy, setBusy] = useState(false);
  // The props as they were at the click: a newer plan may arrive while the question is open, and must not be approved.
  const [asking, setAsking] = useState<ActionProps>();

  async function perform({ run }: ActionProps): Promise<void> {
    setBusy(true);
    await run().then(
      ({ message }) => toast(message),
      ({ message, hint }: Refusal) => toast(hint ? `${message}: ${hint}` : message, { failed: true }),
    );
    setBusy(false);
  }

  function click(): void {
    if (busy) return;
    if (props.confirm) setAsking(props);
    else void perform(props);
  }

  return (
    <>
      <button
        type="button"
        className={props.primary ? "primary" : undefined}
        disabled={!approver}
        aria-busy={busy}
        title={approver ? undefined : "Only an approver can do this"}
        onClick={click}
      >
        {props.children}
      </button>
      {asking?.confirm && (
        <Dialog
          title={asking.confirm.title}
          onClose={() => setAsking(undefined)}
          confirm={{ label: asking.confirm.label, run: () => perform(asking) }}
        >
          {asking.confirm.body}
        </Dialog>
      )}
    </>
  );
}
