import { basename, join } from "node:path";
import { count } from "../../base/words.ts";
import type { Checkout } from "../../checkout/in-place.ts";
import { ledgerOf, type RawTerraform, TERRAFORM } from "../../controller/api/terraform.ts";
import { connect } from "../../kube/connect.ts";
import { kubernetesLedger } from "../../ledger/kubernetes.ts";
import { type Scrubbed, scrub } from "../../ledger/scrub.ts";
import { AUDIT_FILE, scrubAudit } from "../../server/auth/audit.ts";
import { withCheckout } from "../checkout.ts";
import type { Handler } from "../command.ts";

interface ScrubbedFleet extends Scrubbed {
  auditEntries?: number | undefined;
}

export const scrubCommand: Handler<{ controller?: string }> = async (context, _args, { controller }) => {
  const scrubbed: ScrubbedFleet =
    controller === undefined ? await withCheckout(context, scrubFleet) : await scrubObjects(controller, context.env);
  const cleared = `${count(scrubbed.runs, "run")} and the records of ${count(scrubbed.stacks, "stack")}`;
  const { auditEntries } = scrubbed;
  const trail =
    auditEntries === undefined ? "" : `\nCleared the reasons in ${count(auditEntries, "line")} of the audit trail.`;
  return { json: { scrubbed }, text: `Cleared the logs, error texts and values of ${cleared}.${trail}` };
};

/** A daemon's audit trail lies beside its clone. The ledger goes first, since the daemon moves notes from it to the trail. */
async function scrubFleet({ ledger, repo }: Checkout): Promise<ScrubbedFleet> {
  const scrubbed = await scrub(ledger);
  if (basename(repo.top) !== "clone") return scrubbed;
  return { ...scrubbed, auditEntries: await scrubAudit(join(repo.top, "..", AUDIT_FILE)) };
}

/** Each Terraform object has a ledger of its own. */
async function scrubObjects(namespace: string, env: NodeJS.ProcessEnv): Promise<Scrubbed> {
  const client = connect(env);
  const total = { runs: 0, stacks: 0 };
  try {
    for (const object of (await client.list<RawTerraform>(TERRAFORM, { namespace })).items) {
      const ledger = kubernetesLedger(client, ledgerOf(object), env);
      const { runs, stacks } = await scrub(ledger).finally(() => ledger.close());
      total.runs += runs;
      total.stacks += stacks;
    }
  } finally {
    client.close();
  }
  return total;
}
