import { UserError } from "../../base/errors.ts";

/** The pull request cannot be planned as it is, and trying again will not help. */
export class Unplannable extends UserError {}

/** A worker gave no answer, as when its Job did not start. Another may. */
export class WorkerFailed extends UserError {}
