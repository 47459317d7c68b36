import { approve } from "../../reconcile/approve.ts";
import { underKeptSettings } from "../../reconcile/kept-settings.ts";
import { rolloutIn } from "../../reconcile/rollout/rollout.ts";
import { withCheckout } from "../checkout.ts";
import type { Handler } from "../command.ts";
import { personAt } from "../identity.ts";
import { printable } from "../output/style.ts";

export const approveCommand: Handler<{ by?: string }> = (context, [id = ""], options) =>
  withCheckout(context, async (checkout) => {
    const by = options.by ?? (await personAt(checkout));
    const gates = (await rolloutIn(await underKeptSettings(checkout))).gates(Date.now());
    const { stack, approved } = await approve(checkout.ledger, id, by, { gates, forDaemon: true });
    const text = `${by} approved ${id} for ${approved.subject}. The next \`holdfast sync\` goes ahead if nothing has changed.`;
    return { json: { approval: id, stack: stack ?? null, by }, text: printable(text) };
  });
