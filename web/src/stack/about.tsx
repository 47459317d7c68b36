import type { ReactNode } from "react";
import { count } from "../../../src/base/words.ts";
import type { StackDetail } from "../../../src/server/api-types.ts";
import { address } from "../data/api.ts";
import { Link } from "../data/route.tsx";
import { Commit } from "../parts/revision.tsx";
import { StackLinks } from "../parts/stack-link.tsx";
import { Time } from "../parts/time.tsx";

const APPLY = { auto: "automatically", approve: "after approval", manual: "only by a person" };

export function About({
  stack: { path, definition, applied, dependsOn, dependents },
}: {
  stack: StackDetail;
}): ReactNode {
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
      {dependsOn.length + dependents.length > 0 && (
        <Link to={address("/graph", { focus: path })}>Show in the graph</Link>
      )}
    </aside>
  );
}
