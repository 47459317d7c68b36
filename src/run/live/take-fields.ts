/** Clears the way for an apply that puts back hand edits to fields which are applied on the server. */

import { releaseFields } from "../../drift/conflicts/take-fields.ts";
import { personMatcher } from "../../drift/diagnose/causes.ts";
import { type RawFinding, redactFinding } from "../../drift/finding.ts";
import { shownKey } from "../../drift/heal/put-back.ts";
import type { Plan } from "../../engine/formats/plan.ts";
import type { Finding } from "../../ledger/drift-records.ts";
import { identityOf } from "../../provider/identity.ts";
import type { Run } from "../context.ts";
import { stopIfPaused } from "../outcome.ts";
import { clustersOf } from "../plan-site.ts";

/** `edits` are the conflicts that the guards have let pass. One that has changed since stays with its owner. */
export async function takeFields(run: Run, plan: Plan, edits: Finding[]): Promise<void> {
  const { request, signal, log } = run;
  await stopIfPaused(run);
  const keys = new Set(edits.map(shownKey));
  const agreed = (raw: RawFinding): boolean => !!raw.byHand && keys.has(shownKey(redactFinding(raw, log.secrets, "")));
  const options = { agreed, isPerson: personMatcher(request.settings.drift.manualManagers), signal };
  const clusters = clustersOf(run, plan);
  for (const resource of plan.resource_changes ?? []) {
    const own = edits.filter(({ address }) => address === resource.address);
    const identity = own.length > 0 ? identityOf(resource.type, resource.change.after) : undefined;
    if (!identity || !(await releaseFields((await clusters.of(resource)).client, resource, identity, options)))
      continue;
    for (const { address, field, actor } of own) log.write(`${address}: taking ${field} back from ${actor}`);
  }
}
