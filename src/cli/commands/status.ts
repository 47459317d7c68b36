import { inputViews } from "../../ledger/outside-inputs.ts";
import { NEVER_APPLIED } from "../../ledger/records.ts";
import { statusOf } from "../../reconcile/fleet-status.ts";
import { formerLedgerWarnings } from "../../reconcile/former-ledger.ts";
import type { StackStatus } from "../../reconcile/status.ts";
import { requireStacks, stacksNamed, withOfflineCheckout } from "../checkout.ts";
import type { Handler } from "../command.ts";
import { printWarnings } from "../output/notices.ts";
import { statusReport } from "../output/status-report.ts";

export const statusCommand: Handler<object> = (context, names) =>
  withOfflineCheckout(context, async (checkout) => {
    const { stacks: named } = await stacksNamed(context, checkout, names, { known: true });
    const status = requireStacks(checkout, await statusOf(checkout));
    if (status.stacks.some(({ reasons }) => reasons.includes(NEVER_APPLIED)))
      printWarnings(await formerLedgerWarnings(checkout));
    if (!named) return statusReport(status, { allHealth: true });
    const withInputs = async (stack: StackStatus): Promise<StackStatus> => ({
      ...stack,
      outsideInputs: inputViews((await checkout.ledger.stack(stack.path)).applied?.outside),
    });
    const stacks = await Promise.all(status.stacks.filter(({ path }) => named.includes(path)).map(withInputs));
    return statusReport({ ...status, stacks }, { allHealth: true });
  });
