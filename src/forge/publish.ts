import type { Forge } from "./forge.ts";
import { type PlanReport, planComment, planStatus } from "./plan-comment.ts";

/** Posts the result for `commit`. The comment is left to a newer plan if the pull request has moved on. */
export async function publish(forge: Forge, number: number, commit: string, report: PlanReport): Promise<void> {
  const { head } = await forge.pullRequest(number);
  if (head.commit === commit)
    await forge.comment(number, planComment({ ...report, revision: commit }, forge.commentLimit));
  await forge.setStatus(commit, planStatus(report));
}
