import type { RawFinding } from "../../drift/finding.ts";
import type { Plan } from "../../engine/formats/plan.ts";
import { inSamePlace } from "../../guard/touches.ts";
import { keyOf, type Owner } from "../../ledger/inventory.ts";
import type { Run } from "../context.ts";
import { locatorOf } from "../plan-site.ts";

/** The field managers that the providers write as, which are the same for every stack. */
const PROVIDERS = /^(HashiCorp|Terraform|terraform-provider-.*)$/;

/** Where a field was written by a provider, and another stack manages the object too, the finding names that stack. */
export async function nameOtherStacks(run: Run, plan: Plan, findings: RawFinding[]): Promise<void> {
  const ofObjects = findings.filter(
    ({ object, cause }) => object && ["unknown", "controller", "conflict"].includes(cause),
  );
  const owners = await run.ledger.inventory.ownersOf(ofObjects);
  const locator = locatorOf(run, plan);
  for (const finding of ofObjects) {
    const { address, type, object, actor } = finding;
    const mayHaveWritten = ({ stack, managed }: Owner): boolean =>
      stack !== run.request.stack.path &&
      (actor === undefined || PROVIDERS.test(actor) || actor === managed.patch?.manager);
    const candidates = owners.get(keyOf(finding))?.filter(mayHaveWritten) ?? [];
    const located = candidates.length > 0 ? await locator.locate({ address, type, object }) : undefined;
    const other = candidates.find(({ managed }) => located && inSamePlace(located, managed));
    if (!other) continue;
    finding.actor = other.stack;
    finding.evidence = `the stack ${other.stack} writes this object too, as ${other.managed.address}; ${finding.evidence}`;
  }
}
