import { digest } from "../../base/digest.ts";
import { UserError } from "../../base/errors.ts";
import { pause } from "../../base/pause.ts";
import { hasReceivers, notifyFromLedger } from "../../notify/notify.ts";
import { forDashboard } from "../hints.ts";
import { Alarm } from "./alarm.ts";
import { attempt, type DaemonContext } from "./context.ts";
import type { FleetCache } from "./fleet-cache.ts";
import type { Snapshot } from "./views.ts";

const QUIET_MS = 2000;
const LONGEST_WAIT_MS = 60_000;
const RETRY_MS = 30_000;

/** Sends the news once runs have died down, so that one cause in ninety stacks is one message. */
export async function keepNotifying(context: DaemonContext, cache: FleetCache): Promise<void> {
  const { options, signal, live } = context;
  if (!hasReceivers(options.env)) return;
  const alarm = new Alarm(signal);
  let seen = "";
  cache.listen(({ status }) => {
    const now = digest(status);
    if (now !== seen) alarm.ring();
    seen = now;
  });
  // A run that hangs is no longer waited for.
  const busy = (): boolean =>
    live.view().stacks.some(({ running }) => running && Date.now() - Date.parse(running.startedAt) < LONGEST_WAIT_MS);

  let delivered = true;
  while (await alarm.sleep(delivered ? undefined : RETRY_MS)) {
    const deadline = Date.now() + LONGEST_WAIT_MS;
    do await pause(QUIET_MS, signal);
    while (busy() && Date.now() < deadline && !signal.aborted);
    const { snapshot } = cache;
    if (snapshot && !signal.aborted) delivered = await attempt(context, "notify", () => tell(context, snapshot));
  }
}

async function tell({ options, url }: DaemonContext, { checkout: { ledger, fleet }, status }: Snapshot): Promise<void> {
  const stacks = status.stacks.map((stack) => ({ ...stack, reasons: stack.reasons.map(forDashboard) }));
  const errors = await notifyFromLedger(
    ledger,
    fleet.settings.notify,
    options.env,
    { ...status, stacks },
    { url: url.origin },
  );
  if (errors.length > 0) throw new UserError(errors.join("\n"));
}
