import type { ReactNode } from "react";
import type { StackDetail } from "../../../src/server/api-types.ts";
import { address } from "../data/api.ts";
import { Link } from "../data/route.tsx";

/** The other pages that have something to say of a stack. */
export function SeeAlso({ stack: { path, directory, dependsOn, dependents } }: { stack: StackDetail }): ReactNode {
  return (
    <p className="see-also">
      <Link to={address("/objects", { stack: path })}>Show its objects</Link>
      {path !== directory && <Link to={address("/deployments", { directory })}>Compare its deployments</Link>}
      {dependsOn.length + dependents.length > 0 && (
        <Link to={address("/graph", { focus: path })}>Show in the graph</Link>
      )}
    </p>
  );
}
