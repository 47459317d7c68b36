/** A stack's first plan creates everything. That is wrong where the real thing has a state, or variables, of its own. */
import { count, some } from "../base/words.ts";
import type { Objection } from "../ledger/records.ts";

export interface Environments {
  /** The backend's other workspaces that have resources or cannot be read, and that are no stack's. */
  workspaces: { name: string; resources: number | undefined }[];
  /** Its code goes by the workspace, none is set, and the backend does not list them. */
  unlisted?: boolean;
  /** Var files for environments, none of which the stack is given. */
  varFiles: string[];
  /** Its id, if it is a deployment only because a file such as `common.tfvars` fits `deploymentsFrom`. */
  accidental?: string | undefined;
  /** Set if its directory looks like code for other stacks: those that read its files, or none if it was their module. */
  library?: { directory: string; readers: string[] } | undefined;
}

const ADVICE = "`holdfast init --dry-run` drafts the deployments";

export function judgeEnvironments(workspace: string, environments: Environments): Objection[] {
  const { workspaces, unlisted, varFiles, accidental, library } = environments;
  const use = library?.readers.length
    ? `has files that are shared with ${some(library.readers)}`
    : "was a module until its last caller went";
  const inUse = workspaces.map(
    ({ name, resources }) => `${name} (${resources === undefined ? "unreadable" : count(resources, "resource")})`,
  );
  const reasons = [
    inUse.length > 0 &&
      `the plan would create everything in the workspace ${workspace}, while no stack has ${some(inUse)}. ` +
        `Set workspace, or give each a deployment: ${ADVICE}`,
    unlisted &&
      `the plan would create everything in the workspace ${workspace}, its code reads terraform.workspace, and the ` +
        "backend does not list the others. Set workspace",
    varFiles.length > 0 &&
      `the plan would create everything without ${some(varFiles)}. Set varFiles, or give each a deployment: ${ADVICE}`,
    accidental !== undefined &&
      `the plan would create everything for ${accidental}, whose var file is not named like an environment's. ` +
        `Put the file under varFiles if all deployments need it, or ${accidental} under exclude`,
    library !== undefined &&
      `the plan would create everything in ${library.directory}, which ${use}. ` +
        "Put it under exclude, or under include if it is a stack",
  ];
  return reasons.flatMap((reason) => (reason ? { guard: "environment", reason } : []));
}
