import type { ReactNode } from "react";
import type { DriftGroup } from "../../../src/drift/report.ts";
import type { StackState } from "../../../src/reconcile/status.ts";
import type { StackRow } from "../../../src/server/api-types.ts";
import { address } from "../data/api.ts";
import { Link, stackAddress } from "../data/route.tsx";
import { useRead } from "../data/use-read.ts";
import { useFolded } from "../parts/folded.tsx";
import { Health } from "../parts/health.tsx";
import { Counts } from "../parts/plan.tsx";
import { Reason } from "../parts/reason.tsx";
import { StackLinks } from "../parts/stack-link.tsx";
import { STATES, State, urgencyOf } from "../parts/state.tsx";

const FOLDED = 6;

interface Matter {
  kind: StackState | "unhealthy";
  cause: string;
  stacks: string[];
  counts?: StackRow["counts"];
  /** Where it is dealt with, if that is on a page of its own. */
  to?: string | undefined;
}

/** Why a stack needs a person: for its state, for its health, or for both. */
export function causesOf({ state, reasons, health, healthReasons }: StackRow): Pick<Matter, "kind" | "cause">[] {
  // The reason of a removed stack is a command with its path, which no two would share.
  const reason = state === "removed" ? undefined : reasons[0];
  return [
    ...(STATES[state].person ? [{ kind: state, cause: reason?.split("\n")[0] ?? STATES[state].meaning }] : []),
    ...(health === "unhealthy" ? [{ kind: health, cause: healthReasons[0] ?? health }] : []),
  ];
}

/** One matter for each cause, however many stacks it reaches. */
function mattersOf(stacks: StackRow[], drift: DriftGroup[]): Matter[] {
  const drifted = new Set(stacks.flatMap(({ path, state }) => (state === "drifted" ? [path] : [])));
  const explained = new Set(drift.flatMap((group) => group.stacks));
  const byCause = new Map<string, Matter>();
  for (const row of stacks) {
    for (const { kind, cause } of causesOf(row)) {
      if (kind === "drifted" && explained.has(row.path)) continue;
      const own = kind === "unhealthy" ? {} : { counts: row.counts, to: row.gated && "/rollout" };
      const matter = byCause.get(kind + cause) ?? { kind, cause, stacks: [], ...own };
      matter.stacks.push(row.path);
      byCause.set(kind + cause, matter);
    }
  }
  const causes = drift
    .filter((group) => group.stacks.some((path) => drifted.has(path)))
    .map(
      ({ id, title, stacks }): Matter => ({
        kind: "drifted",
        cause: title,
        stacks,
        to: address("/drift", { group: id }),
      }),
    );
  return [...byCause.values(), ...causes].sort(
    (a, b) => urgencyOf(a.kind) - urgencyOf(b.kind) || b.stacks.length - a.stacks.length,
  );
}

function addressOf({ kind, cause, stacks: [first = "", ...others], to }: Matter): string {
  if (to !== undefined) return to;
  if (others.length === 0) return stackAddress(first);
  return address("/", { [kind === "unhealthy" ? "health" : "state"]: kind, cause });
}

export function Attention({ stacks, runs }: { stacks: StackRow[]; runs: number }): ReactNode {
  const findings = stacks.reduce((sum, row) => sum + row.findings, 0);
  const drift = useRead("/api/drift", {}, findings && `${findings} ${runs}`);
  const [shown, more] = useFolded(mattersOf(stacks, drift.data?.groups ?? []), FOLDED, "cause");
  return (
    <section aria-label="Needs a person" className="panel attention">
      <ul>
        {shown.map((matter) => (
          <Item key={[matter.kind, matter.cause, matter.to].join()} matter={matter} />
        ))}
      </ul>
      {more}
    </section>
  );
}

function Item({ matter }: { matter: Matter }): ReactNode {
  const { kind, cause, stacks, counts } = matter;
  const to = addressOf(matter);
  return (
    <li>
      {kind === "unhealthy" ? <Health health={kind} /> : <State state={kind} />}
      <div>
        <p className="cause">
          <Reason>{cause}</Reason>
        </p>
        <p className="facts">
          <StackLinks paths={stacks} limit={3} rest={kind === "drifted" ? undefined : to} />
          {stacks.length === 1 && counts && <Counts counts={counts} />}
        </p>
      </div>
      <Link className="button" data-row to={to} aria-label={`Review: ${cause}`}>
        Review
      </Link>
    </li>
  );
}
