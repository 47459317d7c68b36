import type { ReactNode } from "react";
import type { GateView } from "../../../src/server/api-types.ts";
import { act } from "../data/api.ts";
import { Action } from "../parts/action.tsx";
import { StackLinks } from "../parts/stack-link.tsx";

interface ReleaseProps {
  /** They share one approval. */
  gates: GateView[];
  title: string;
  /** Of the button that confirms. */
  label: string;
  primary?: boolean;
  children: string;
}

/** Approves a halt or a wave. Unlike the approval of a hold, it covers no plan. */
export function Release({ gates, title, label, primary, children }: ReleaseProps): ReactNode {
  const id = gates[0]?.approval;
  if (id === undefined) return null;
  const stacks = gates.flatMap((gate) => gate.stacks);
  const body = (
    <>
      {gates.slice(0, 3).map(({ reason }) => (
        <p key={reason} className="verbatim">
          {reason}
        </p>
      ))}
      <StackLinks paths={stacks} limit={6} />
      <p className="quiet">
        Each of these is planned, and applied unless a guard holds its plan. So is any other that reaches this point
        with the same change. Approval <code>{id}</code> is recorded under your name.
      </p>
    </>
  );
  // The key withdraws an open question when a newer change arrives.
  return (
    <Action key={id} primary={primary} run={() => act("/api/approve", { id })} confirm={{ title, body, label }}>
      {children}
    </Action>
  );
}
