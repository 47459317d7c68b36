import { type ReactNode, useEffect, useRef } from "react";
import { count } from "../../../src/base/words.ts";
import { isKeepable } from "../../../src/drift/keepable.ts";
import type { DriftGroup } from "../../../src/drift/report.ts";
import type { Cause } from "../../../src/ledger/drift-records.ts";
import type { DaemonView, DriftFix, FleetView } from "../../../src/server/api-types.ts";
import { act, address } from "../data/api.ts";
import { Link, useRoute, useTitle } from "../data/route.tsx";
import { useRead } from "../data/use-read.ts";
import { Action } from "../parts/action.tsx";
import { Command } from "../parts/command.tsx";
import { Findings } from "../parts/findings.tsx";
import { Keep } from "../parts/keep.tsx";
import { Empty, Loaded } from "../parts/notice.tsx";
import { StackLinks } from "../parts/stack-link.tsx";
import { Time } from "../parts/time.tsx";
import { Fix } from "./fix.tsx";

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

export function DriftPage({ fleet, runs }: { fleet: FleetView; runs: number }): ReactNode {
  useTitle("Drift");
  const findings = fleet.stacks.reduce((sum, row) => sum + row.findings, 0);
  const drift = useRead("/api/drift", {}, `${findings} ${runs}`);
  const groups = drift.data?.groups ?? [];
  // The patch costs the daemon a pass over the fleet's files, so it is read again only when it may differ.
  const fix = useRead("/api/drift/fix", {}, `${findings} ${fleet.daemon.revision?.id} ${groups.map(({ id }) => id)}`);
  const stacks = new Set(groups.flatMap((group) => group.stacks)).size;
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
        {() =>
          groups.length === 0 ? (
            <div className="panel">
              <Empty title={checkedAt ? "No drift was found" : "No stack has been checked yet"}>
                <p>What comes to differ from git appears here, with who or what changed it.</p>
              </Empty>
            </div>
          ) : (
            <>
              {groups.map((group) => (
                <Group
                  key={group.id}
                  group={group}
                  daemon={fleet.daemon}
                  rule={fix.data?.rules.find((rule) => rule.groups.includes(group.id))}
                />
              ))}
              <Loaded from={fix}>{(proposed) => <Fix fix={proposed} daemon={fleet.daemon} />}</Loaded>
            </>
          )
        }
      </Loaded>
    </>
  );
}

interface GroupProps {
  group: DriftGroup;
  rule: DriftFix["rules"][number] | undefined;
  daemon: DaemonView;
}

function Group({ group, rule, daemon }: GroupProps): ReactNode {
  const { id, cause, title, resources, stacks, firstSeen, remedy, advice, findings } = group;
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
            <span className={cause === "conflict" ? "tag danger" : "tag"}>{cause}</span>{" "}
            <Link className="stack-link" data-row to={address("/drift", { group: id })}>
              {title}
            </Link>
          </h2>
          <p className="quiet">{CAUSES[cause]}</p>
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
          {remedy && <Command>{remedy}</Command>}
          {advice && <Advice>{advice}</Advice>}
          {findings.some(isKeepable) && <Keep stacks={stacks} daemon={daemon} />}
        </div>
      </header>
      <Findings findings={findings} limit={3} />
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
