/** The run looks at health itself, since only it has the providers' credentials and knows the state's secrets. */
import { UserError } from "../../base/errors.ts";
import type { Plan } from "../../engine/formats/plan.ts";
import type { State } from "../../engine/formats/state.ts";
import { judgeSubjects } from "../../health/look.ts";
import { targetsOf } from "../../health/targets.ts";
import { secretsInCluster, wordingFor } from "../../health/wording.ts";
import type { KubeClient } from "../../kube/client.ts";
import type { Managed } from "../../ledger/inventory.ts";
import { isInCluster, managedInState } from "../../provider/managed.ts";
import type { Run } from "../../run/context.ts";
import { locatorOf } from "../../run/plan-site.ts";
import type { Report } from "./task.ts";

/** They are kept in an annotation. */
const MOST_AWAITED = 50;

/** `home` is the controller's cluster. */
export async function healthOfState(
  run: Run,
  { state, plan, applied, home }: { state: State; plan: Plan; applied: boolean; home: KubeClient },
): Promise<Report["health"]> {
  const { record, log, signal } = run;
  const inState = managedInState(state).filter(({ type }) => isInCluster(type));
  if (inState.length === 0) return "none";
  const locator = locatorOf(run, plan);
  const reach = async (item: Managed): Promise<KubeClient> => {
    const located = await locator.clusterOf(item);
    if (located) return located.client;
    throw new UserError("only the engine can tell which cluster its objects are in");
  };
  const found = await targetsOf(await Promise.all(inState.map((item) => locator.locate(item))), reach, signal);
  const appliedAt = (!applied && Date.parse(record.applied?.health?.at ?? "")) || Date.now();
  const subject = { ...found, appliedAt, jobs: undefined, wording: wordingFor("none", log.secrets) };
  const [{ status = "unknown", reasons = [], unwell = [] } = {}] = await judgeSubjects([subject], signal);
  const canFollow =
    (status === "progressing" || status === "unhealthy") &&
    found.gaps.length === 0 &&
    unwell.length <= MOST_AWAITED &&
    unwell.every(({ client }) => client.server === home.server);
  const objects = unwell.map(({ object }) => object);
  const awaited = canFollow ? { objects, appliedAt, secrets: secretsInCluster(state, log.secrets) } : undefined;
  return { status, reasons: reasons.map((reason) => log.secrets.mask(reason)), awaited };
}
