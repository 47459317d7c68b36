import type { ReactNode } from "react";
import { shortRevision } from "../../../src/base/words.ts";
import type { Revision } from "../../../src/ledger/records.ts";

export function Commit({ revision }: { revision: Revision }): ReactNode {
  return (
    <span className="commit">
      <code title={revision.id}>{shortRevision(revision.id)}</code> <bdi>{revision.subject}</bdi>
    </span>
  );
}
