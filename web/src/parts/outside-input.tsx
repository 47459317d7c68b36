import type { ReactNode } from "react";
import type { InputView } from "../../../src/ledger/outside-inputs.ts";

export const SOURCES: Record<InputView["kind"], string> = {
  vault: "Vault",
  kubernetes: "Kubernetes",
  cluster: "cluster",
  git: "git ref",
  "local-state": "state",
  "kubernetes-state": "state",
  "pg-state": "state",
  "s3-state": "state",
  "engine-state": "state",
};

/** An input can have changed and since become unreachable, so it may be both. */
export function Standing({ read, change, unchecked }: Pick<InputView, "read" | "change" | "unchecked">): ReactNode {
  return (
    <>
      {change && (
        <p>
          <span className="tag busy">changed</span> {change}
        </p>
      )}
      {unchecked && (
        <p>
          <span className="tag open">not checked</span> {unchecked}
        </p>
      )}
      {!change && (
        <p className="quiet">
          {[read && `read at ${read}`, !unchecked && "no change seen"].filter(Boolean).join(", ")}
        </p>
      )}
    </>
  );
}
