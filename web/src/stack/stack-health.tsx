import type { ReactNode } from "react";
import type { StackDetail } from "../../../src/server/api-types.ts";
import { Command } from "../parts/command.tsx";
import { HEALTHS, Health, HealthSince } from "../parts/health.tsx";

export function StackHealth({ stack }: { stack: StackDetail }): ReactNode {
  const { health, healthReasons, healthSince, unjudged, revert } = stack;
  return (
    <div className="stack-health" data-health={health}>
      <p className="why-state">
        <output aria-label="Health">
          <Health health={health} />
        </output>
        <span className="quiet">{unjudged ? `Its health is not judged: ${unjudged}.` : HEALTHS[health].meaning}</span>
        <HealthSince at={healthSince} />
      </p>
      {healthReasons.map((reason) => (
        <p key={reason} className="verbatim">
          {reason}
        </p>
      ))}
      {health === "unhealthy" && revert && <Command>{revert}</Command>}
    </div>
  );
}
