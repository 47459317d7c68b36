import { messageWithHint, UserError } from "../../base/errors.ts";
import { NotImplemented } from "../go-template/values.ts";

/** The stage that has failed, as Ready's reason, in the words that alerts and scripts already match. */
export type FailureReason =
  | "ArtifactFailed"
  | "CollapseHeld"
  | "DriftDetectionFailed"
  | "OutputsWritingFailed"
  | "PostPlanningWebhookFailed"
  | "RunnerFailed"
  | "SelectWorkspaceFailed"
  | "TemplateGenerationFailed"
  | "TFExecApplyFailed"
  | "TFExecInitFailed"
  | "TFExecNewFailed"
  | "TFExecOutputFailed"
  | "TFExecPlanFailed"
  | "VarsGenerationFailed";

export interface Failure {
  reason: FailureReason;
  message: string;
  /** Only an edit can help, so nothing is tried again. */
  stalls?: boolean;
  /** The id of the state lock that was in the way. */
  lock?: string | undefined;
}

/** A stage of a reconciliation failed, with a reason that belongs in the object's status. */
export class StageError extends UserError {
  readonly failure: Failure;

  constructor(reason: FailureReason, message: string, { stalls = false } = {}) {
    super(message);
    this.failure = { reason, message, stalls };
  }
}

/** Turns any error of `work` into a StageError with this reason, unless it is a StageError already. */
export async function stage<T>(reason: FailureReason, work: () => T | Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    if (error instanceof StageError) throw error;
    throw new StageError(reason, messageWithHint(error), { stalls: error instanceof NotImplemented });
  }
}
