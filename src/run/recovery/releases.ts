/** Repairs the Helm releases that this stack's own runs left pending, or installed in part and never recorded. */
import { judgeStatus } from "../../guard/release.ts";
import type { Objection } from "../../ledger/records.ts";
import { markFailed } from "../../provider/helm-release.ts";
import { textAt } from "../../provider/values.ts";
import type { Run } from "../context.ts";
import { forEachRelease, releasesIn } from "../guards/releases.ts";
import { type Planned, plan } from "../steps/plan.ts";
import { adopt } from "./orphans.ts";

/** Plans again if it has changed anything. What it leaves is for the `release` guard. */
export async function repairReleases(run: Run, planned: Planned): Promise<Planned> {
  const { record, journal, signal, log } = run;
  if (!record.attempted && !record.interrupted && !journal?.applies.length) return planned;
  const suspects = releasesIn(planned.plan).filter(({ change }) => textAt(change.before, "status") !== "deployed");
  const orphans: Objection[] = [...planned.orphans];
  let repaired = false;
  await forEachRelease(run, planned, suspects, async (release) => {
    const repair = judgeStatus(release);
    if (!repair || "guard" in repair) return;
    const { stack, resource, history, client } = release;
    const orphan = { address: resource.address, id: `${history.name.namespace}/${history.name.name}` };
    repaired = true;
    if (repair.unlock) {
      log.enter(
        "recover",
        `marking the Helm release ${orphan.id} as failed: a dead run left it ${history.latest.status}`,
      );
      await markFailed(client, history.latest, "Interrupted", signal);
    }
    const failure = repair.adopt ? await adopt(run, orphan) : undefined;
    if (failure !== undefined) orphans.push((await import("./find-orphans.ts")).unadopted(stack, orphan, failure));
  });
  return repaired ? { ...(await plan(run, planned.options)), orphans } : planned;
}
