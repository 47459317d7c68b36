import { type ReactNode, useEffect, useState } from "react";
import { formatDuration } from "../../../src/base/duration.ts";
import { count } from "../../../src/base/words.ts";
import { isSettled } from "../../../src/reconcile/status.ts";
import type { StackRow, WaveView } from "../../../src/server/api-types.ts";
import { StateBar } from "../fleet/state-bar.tsx";
import { HEALTH_ORDER, Health } from "../parts/health.tsx";
import { Reason } from "../parts/reason.tsx";
import { matching } from "../parts/search.tsx";
import { Members } from "./members.tsx";
import { Release } from "./release.tsx";

const MOST_WAITS = 3;

interface WaveProps {
  waves: WaveView[];
  index: number;
  rows: StackRow[];
  query: string;
}

export function Wave({ waves, index, rows, query }: WaveProps): ReactNode {
  const { match, soak, parallelism, waits } = waves[index] as WaveView;
  const name = `Wave ${index + 1}`;
  const soakEnds = waves.flatMap((later) =>
    later.waits.flatMap((wait) => (wait.awaited === index && wait.soakEndsAt) || []),
  );
  const soakEndsAt = soakEnds.sort().at(-1);
  return (
    <article className="panel wave" aria-label={name}>
      <header>
        <div>
          <h2>
            {name} <code className="quiet">{match?.join(", ") ?? "all other stacks"}</code>
          </h2>
          <p className="facts">
            <span>
              {rows.filter(isSettled).length} of {count(rows.length, "stack")} up to date
            </span>
            {HEALTH_ORDER.map((health) => {
              const amount = rows.filter((row) => row.health === health).length;
              return amount > 0 && <Health key={health} health={health} amount={amount} />;
            })}
            {parallelism && <span>{parallelism} at a time</span>}
            {soak ? <span>soak of {formatDuration(soak)}</span> : null}
            {soakEndsAt && <Soaking until={soakEndsAt} />}
          </p>
        </div>
        <Release gates={waits} title={`Let wave ${index + 1} go early?`} label="Let the wave go">
          Go early
        </Release>
        <StateBar stacks={rows} />
      </header>
      {waits.length > 0 && (
        <ul className="waits" aria-label="Waits for">
          {waits.slice(0, MOST_WAITS).map(({ reason, stacks, awaited, soakEndsAt }) => (
            <li key={reason}>
              <Reason>{soakEndsAt ? `waits for the soak of wave ${awaited + 1} to end` : reason}</Reason>{" "}
              <span className="tag">{count(stacks.length, "stack")}</span>
            </li>
          ))}
          {waits.length > MOST_WAITS && (
            <li className="quiet">and {count(waits.length - MOST_WAITS, "more reason")}</li>
          )}
        </ul>
      )}
      <Members label={`Stacks of wave ${index + 1}`} rows={matching(rows, query)} />
    </article>
  );
}

function Soaking({ until }: { until: string }): ReactNode {
  const [now, setNow] = useState(Date.now);
  useEffect(() => {
    const timer = setInterval(() => setNow(Date.now()), 1000);
    return () => clearInterval(timer);
  }, []);
  const seconds = Math.ceil((Date.parse(until) - now) / 1000);
  return (
    <time className="tag busy" role="timer" dateTime={until} title={new Date(until).toString()}>
      {seconds > 0 ? `soaking, ${formatDuration(seconds * 1000)} left` : "its soak is ending"}
    </time>
  );
}
