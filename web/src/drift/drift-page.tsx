import { type ReactNode, useEffect, useRef } from "react";
import { count, shellCommand } from "../../../src/base/words.ts";
import { isKeepable } from "../../../src/drift/keepable.ts";
import type { Cause } from "../../../src/ledger/drift-records.ts";
import { isSettled } from "../../../src/reconcile/status.ts";
import type { DaemonView, DriftFix, DriftView, FleetView, StackRow } from "../../../src/server/api-types.ts";
import { forDashboard, remedyOf } from "../../../src/server/hints.ts";
import { act, address } from "../data/api.ts";
import { Link, useRoute, useTitle } from "../data/route.tsx";
import { useRead } from "../data/use-read.ts";
import { Action } from "../parts/action.tsx";
import { Command } from "../parts/command.tsx";
import { Findings } from "../parts/findings.tsx";
import { Keep } from "../parts/keep.tsx";
import { Empty, Loaded } from "../parts/notice.tsx";
import { Remedies } from "../parts/remedies.tsx";
import { StackLinks } from "../parts/stack-link.tsx";
import { Time } from "../parts/time.tsx";
import { Fix } from "./fix.tsx";
import { PutBack, type StackFinding } from "./put-back.tsx";

const CAUSES: Record<Cause, string> = {
  admission: "The cluster adds this to each object as it is written, so applying again does not remove it.",
  controller: "A controller manages this field, and would change it again after an apply.",
  manual: "Someone changed this by hand.",
  deleted: "The object is gone from the cluster.",
  conflict: "Another manager owns this field. The plan succeeds, and the next apply will fail.",
  normalized: "The API server stores the same value in another spelling.",
  unstable: "The configuration gives a new value at every plan.",
  unknown: "It differs from git, and nothing says who changed it.",
};

const HAND_EDIT =
  "Someone changed this by hand, and now owns the field. Putting it back takes only that field from them.";

export function DriftPage({ fleet, runs }: { fleet: FleetView; runs: number }): ReactNode {
  useTitle("Drift");
  const { daemon } = fleet;
  const findings = fleet.stacks.reduce((sum, row) => sum + row.findings, 0);
  const states = new Map(fleet.stacks.flatMap((row) => (tagOf(row) ? [[row.path, tagOf(row) as string]] : [])));
  const drift = useRead("/api/drift", {}, `${findings} ${runs} ${daemon.revision?.id} ${[...states]}`);
  const groups = drift.data?.groups ?? [];
  // The patch costs the daemon a pass over the fleet's files, so it is read again only when it may differ.
  const fixVersion = `${findings} ${daemon.revision?.id} ${groups.map(({ id }) => id)}`;
  const fix = useRead("/api/drift/fix", {}, fixVersion);
  const stacks = new Set(groups.flatMap((group) => group.stacks)).size;
  const all = groups.flatMap((group) => group.findings);
  const checkedAt = drift.data?.checkedAt;
  return (
    <>
      <div className="heading">
        <div>
          <h1>
            {groups.length > 0 ? `${count(groups.length, "cause")} of drift in ${count(stacks, "stack")}` : "Drift"}
          </h1>
          <p className="facts">
            {checkedAt && (
              <span>
                last checked <Time at={checkedAt} />
              </span>
            )}
          </p>
        </div>
        <Action run={() => act("/api/drift/check", {})}>Check every stack</Action>
      </div>
      <Loaded from={drift}>
        {(view) => (
          <>
            {groups.length === 0 && (
              <div className="panel">
                <Empty title={withoutFindings(view)}>
                  <p>What comes to differ from git appears here, with who or what changed it.</p>
                </Empty>
              </div>
            )}
            {groups.map((group) => (
              <Group
                key={group.id}
                {...{ group, daemon, states, all }}
                rule={fix.data?.rules.find((rule) => rule.groups.includes(group.id) && !rule.optional)}
              />
            ))}
            <Unchecked {...view} />
            {groups.length > 0 && (
              <Loaded from={fix}>{(proposed) => <Fix fix={proposed} daemon={daemon} version={fixVersion} />}</Loaded>
            )}
          </>
        )}
      </Loaded>
    </>
  );
}

function tagOf(row: StackRow): string | undefined {
  if (!isSettled(row)) return row.state;
  return row.paused ? "paused" : row.requested && "sync requested";
}

function withoutFindings({ checked, unchecked, checkedAt }: DriftView): string {
  if (checked === 0) return checkedAt ? "No stack has been checked as it is now" : "No stack has been checked yet";
  if (unchecked.length === 0) return "No drift was found";
  return `Nothing differs in the ${checked === 1 ? "one stack that was" : `${count(checked, "stack")} that were`} checked`;
}

function Unchecked({ unchecked }: DriftView): ReactNode {
  if (unchecked.length === 0) return null;
  const total = unchecked.reduce((sum, { stacks }) => sum + stacks.length, 0);
  return (
    <section className="panel unchecked" aria-label="Not checked">
      <h2>{count(total, "stack")} not checked</h2>
      <ul>
        {unchecked.map(({ why, stacks }) => (
          <li key={why}>
            <StackLinks paths={stacks} limit={6} />
            <p className="quiet">{why}</p>
          </li>
        ))}
      </ul>
    </section>
  );
}

interface GroupProps {
  group: DriftView["groups"][number];
  rule: DriftFix["rules"][number] | undefined;
  daemon: DaemonView;
  states: ReadonlyMap<string, string>;
  /** The findings of all groups. */
  all: StackFinding[];
}

function Group({ group, rule, daemon, states, all }: GroupProps): ReactNode {
  const { id, cause, title, resources, stacks, firstSeen, remedy, advice, findings } = group;
  const byHand = findings[0]?.byHand;
  const canPutBack = findings.some(({ putBack }) => putBack);
  const canKeep = daemon.forge && findings.some(isKeepable);
  const isStuck =
    !canPutBack &&
    findings.some(isKeepable) &&
    (cause !== "conflict" || byHand) &&
    stacks.every((stack) => states.has(stack));
  // The commands are only for what the page cannot do.
  const hasWayOut = canPutBack || isStuck || (daemon.forge && rule !== undefined);
  const linked = useRoute().searchParams.get("group") === id;
  const listed = new Set(findings.map(({ stack }) => stack));
  const unlisted = stacks.filter((stack) => !listed.has(stack));

  const article = useRef<HTMLElement>(null);
  useEffect(() => {
    if (linked) article.current?.scrollIntoView({ block: "nearest" });
  }, [linked]);
  return (
    <article ref={article} className="panel group" aria-label={title} aria-current={linked}>
      <header>
        <div>
          <h2>
            <span className={cause === "conflict" && !byHand ? "tag danger" : "tag"}>{cause}</span>{" "}
            <Link className="stack-link" data-row to={address("/drift", { group: id })}>
              {title}
            </Link>
          </h2>
          <p className="quiet">{byHand ? HAND_EDIT : CAUSES[cause]}</p>
          <p className="facts">
            <span>
              {count(resources, "resource")} in {count(stacks.length, "stack")}
            </span>
            <span>
              first seen <Time at={firstSeen} />
            </span>
            {rule && (
              <a href="#fix">
                settled by the proposed rule <code>{rule.id}</code>
              </a>
            )}
          </p>
        </div>
        <div className="remedy">
          {(canPutBack || canKeep) && (
            <div className="buttons">
              <PutBack findings={findings} among={all} unlisted={unlisted.length} />
              {canKeep && <Keep stacks={stacks} group={id} daemon={daemon} />}
            </div>
          )}
          {isStuck && (
            <p className="quiet">
              It cannot be put back from here while its stack is paused or has other work left. The stack's page has
              what to do.
            </p>
          )}
          {!hasWayOut && remedy && remedyOf(remedy).do !== "fix-drift" && <Remedies commands={[remedy]} />}
          {!hasWayOut && advice && <Advice>{forDashboard(advice)}</Advice>}
          {canPutBack && !daemon.forge && <Command>{shellCommand("holdfast", "fix", "--keep", ...stacks)}</Command>}
        </div>
      </header>
      <Findings
        {...{ findings, states }}
        limit={3}
        actionOf={(stack) =>
          stacks.length > 1 &&
          (canPutBack || canKeep) && (
            <div className="buttons">
              <PutBack findings={findings.filter((one) => one.stack === stack)} among={all} label="Put back here" />
              {canKeep && <Keep stacks={[stack]} group={id} daemon={daemon} label="Keep here" />}
            </div>
          )
        }
      />
      {unlisted.length > 0 && (
        <p className="panel-bottom quiet">
          Also found in <StackLinks paths={unlisted} limit={3} />
        </p>
      )}
    </article>
  );
}

/** Advice is written for a terminal, with its code between backticks. */
function Advice({ children }: { children: string }): ReactNode {
  const parts = children.split("`").map((part, index) => (index % 2 === 1 ? <code key={index}>{part}</code> : part));
  return <p className="quiet">{parts}</p>;
}
