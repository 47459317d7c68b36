import type { ReactNode } from "react";
import { count } from "../../../src/base/words.ts";
import type { StackDetail } from "../../../src/server/api-types.ts";
import { Commit } from "../parts/revision.tsx";
import { StackLinks } from "../parts/stack-link.tsx";
import { Time } from "../parts/time.tsx";
import { SeeAlso } from "./see-also.tsx";

const APPLY = { auto: "automatically", approve: "after approval", manual: "only by a person" };

export function About({ stack }: { stack: StackDetail }): ReactNode {
  const { definition, applied, dependsOn, dependents } = stack;
  return (
    <aside aria-label="About this stack" className="about">
      <dl>
        <dt>Last applied</dt>
        <dd>
          {applied ? (
            <>
              <p>
                <Time at={applied.at} />, {count(applied.resources, "resource")}
              </p>
              <Commit revision={applied.revision} />
            </>
          ) : (
            "never"
          )}
        </dd>
        {definition && (
          <>
            <dt>Kind</dt>
            <dd>{definition.kind === "terragrunt" ? "Terragrunt unit" : "root module"}</dd>
            <dt>Applied</dt>
            <dd>
              {APPLY[definition.apply]}
              {definition.heal && "; manual edits are put back"}
            </dd>
          </>
        )}
        <dt>Depends on</dt>
        <dd>{dependsOn.length > 0 ? <StackLinks paths={dependsOn} limit={6} /> : "nothing"}</dd>
        <dt>Needed by</dt>
        <dd>{dependents.length > 0 ? <StackLinks paths={dependents} limit={6} /> : "nothing"}</dd>
      </dl>
      <SeeAlso stack={stack} />
    </aside>
  );
}
