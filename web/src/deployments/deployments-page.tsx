import { memo, type ReactNode } from "react";
import { count } from "../../../src/base/words.ts";
import type { FleetView, StackRow, WaveView } from "../../../src/server/api-types.ts";
import { Link, setQuery, stackAddress, useRoute, useTitle } from "../data/route.tsx";
import { useRead } from "../data/use-read.ts";
import { Filter } from "../parts/filter.tsx";
import { useFolded } from "../parts/folded.tsx";
import { Health } from "../parts/health.tsx";
import { Empty } from "../parts/notice.tsx";
import { Progress } from "../parts/progress.tsx";
import { Reason } from "../parts/reason.tsx";
import { Commit } from "../parts/revision.tsx";
import { matching, Search } from "../parts/search.tsx";
import { StackName } from "../parts/stack-link.tsx";
import { byPath, isBehind, State } from "../parts/state.tsx";
import { Time } from "../parts/time.tsx";

const FOLDED = 40;
const EXAMPLE = `stacks:
  - match: shop
    deploymentsFrom: envs/{name}.tfvars
    workspace: "{name}"`;

interface Directory {
  path: string;
  rows: StackRow[];
}

const nameOf = ({ path, directory }: StackRow): string => path.slice(directory.length + 1);

/** A change travels from left to right: by wave, and then after the deployments that one depends on. */
function directoriesOf(deployments: StackRow[], waves: WaveView[]): Directory[] {
  const waveOf = new Map(waves.flatMap(({ stacks }, index) => stacks.map((path) => [path, index])));
  const byDirectory = new Map<string, StackRow[]>();
  for (const row of deployments) byDirectory.set(row.directory, [...(byDirectory.get(row.directory) ?? []), row]);
  return [...byDirectory].map(([path, rows]) => {
    const own = new Map(rows.map((row) => [row.path, row]));
    const upstreamOf = (row: StackRow): number => {
      const reached = new Set([row]);
      for (const { dependsOn } of reached) for (const other of dependsOn) reached.add(own.get(other) ?? row);
      return reached.size;
    };
    const ranked = rows.map((row) => ({ row, wave: waveOf.get(row.path) ?? waves.length, upstream: upstreamOf(row) }));
    ranked.sort((a, b) => a.wave - b.wave || a.upstream - b.upstream || byPath(a.row, b.row));
    return { path, rows: ranked.map(({ row }) => row) };
  });
}

export function DeploymentsPage({ fleet: { daemon, stacks } }: { fleet: FleetView }): ReactNode {
  useTitle("Deployments");
  const { directory, behind: onlyBehind, q = "" } = Object.fromEntries(useRoute().searchParams);
  const waves = useRead("/api/rollout", {}, daemon.revision?.id).data?.waves ?? [];
  const deployments = stacks.filter((row) => row.path !== row.directory);
  // A collapse holds every stack, whether or not git has changed it.
  const behind = new Set(daemon.hold ? [] : deployments.filter(isBehind));
  const matches = new Set(matching(deployments, q));
  const lags = ({ rows }: Directory): boolean => rows.some((row) => behind.has(row));
  const found = directoriesOf(deployments, waves)
    .filter(({ path, rows }) => (directory ?? path) === path && rows.some((row) => matches.has(row)))
    .sort((a, b) => Number(lags(b)) - Number(lags(a)) || byPath(a, b));
  const [shown, more] = useFolded(onlyBehind ? found.filter(lags) : found, FOLDED, "row");

  if (deployments.length === 0) return <NoDeployments />;
  const verb = behind.size === 1 ? "is" : "are";
  return (
    <>
      <div>
        <h1>
          {behind.size > 0
            ? `${behind.size} of ${count(deployments.length, "deployment")} ${verb} behind git`
            : "Deployments"}
        </h1>
        <p className="quiet">
          A deployment at an older commit is up to date if nothing that it reads has changed since.
        </p>
      </div>
      <section aria-label="Deployments" className="all-stacks">
        <div className="toolbar">
          <Search label="Search deployments" />
          <div className="filters">
            <Filter
              name="behind"
              value="true"
              amount={found.flatMap(({ rows }) => rows).filter((row) => behind.has(row)).length}
            >
              behind
            </Filter>
          </div>
          {directory && (
            <button type="button" className="plain" onClick={() => setQuery({ directory: undefined })}>
              Show all directories
            </button>
          )}
        </div>
        <div className="panel">
          {shown.length === 0 && <Empty title="No deployment matches" />}
          {shown.map(({ path, rows }) => (
            <article key={path} aria-label={path} className="side-by-side">
              <h2>
                <StackName path={path} />
              </h2>
              <ul>
                {rows.map((row) => (
                  <Deployment key={row.path} row={row} behind={behind.has(row)} />
                ))}
              </ul>
            </article>
          ))}
          {more}
        </div>
      </section>
    </>
  );
}

const Deployment = memo(({ row, behind }: { row: StackRow; behind: boolean }): ReactNode => {
  const { path, state, paused, reasons, healthReasons, appliedRevision, appliedAt } = row;
  return (
    <li data-state={state} className={behind ? "behind" : undefined}>
      <p>
        <Link className="stack-link" data-row to={stackAddress(path)} aria-label={path}>
          {nameOf(row)}
        </Link>{" "}
        {behind && <span className="tag busy">behind</span>} {paused && <span className="tag">paused</span>}{" "}
        <Progress of={row} />
      </p>
      <p className="facts">
        <State state={state} />
        <Health {...row} />
      </p>
      <p className="quiet">
        {appliedRevision && appliedAt ? (
          <>
            <Commit revision={appliedRevision} />, <Time at={appliedAt} />
          </>
        ) : (
          "never applied"
        )}
      </p>
      {[reasons[0]?.split("\n")[0], healthReasons[0]].map(
        (line) =>
          line &&
          line !== "never applied" && (
            <p key={line} className="note">
              <Reason of={path}>{line}</Reason>
            </p>
          ),
      )}
    </li>
  );
});

function NoDeployments(): ReactNode {
  return (
    <>
      <h1>Deployments</h1>
      <div className="panel">
        <Empty title="No directory has deployments">
          <p>
            To deploy one root module to several environments, add to <code>holdfast.yaml</code>:
          </p>
          <pre className="example">{EXAMPLE}</pre>
        </Empty>
      </div>
    </>
  );
}
