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
export function Action({ children, run, primary, confirm }: ActionProps): ReactNode {
  const approver = useIsApprover();
  const [busy, setBusy] = useState(false);
  const [asking, setAsking] = useState(false);

  async function perform(): Promise<void> {
    if (busy) return;
    setBusy(true);
    await run().then(
      ({ message }) => toast(message),
      ({ message, hint }: Refusal) => toast(hint ? `${message}: ${hint}` : message, { failed: true }),
    );
    setBusy(false);
  }

  return (
    <>
      <button
        type="button"
        className={primary ? "primary" : undefined}
        disabled={!approver}
        aria-busy={busy}
        title={approver ? undefined : "Only an approver can do this"}
        onClick={confirm ? () => setAsking(true) : perform}
      >
        {children}
      </button>
      {asking && confirm && (
        <Dialog title={confirm.title} onClose={() => setAsking(false)} confirm={{ label: confirm.label, run: perform }}>
          {confirm.body}
        </Dialog>
      )}
    </>
  );
}
