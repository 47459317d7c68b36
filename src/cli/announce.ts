/** Tells the outside world how a command left the fleet. */
import { messageOf } from "../base/errors.ts";
import type { Checkout } from "../checkout/in-place.ts";
import { deliver } from "../notify/deliver.ts";
import { hasReceivers, notifyFromLedger } from "../notify/notify.ts";
import { statusOf } from "../reconcile/fleet-status.ts";
import type { FleetStatus } from "../reconcile/status.ts";
import { printWarnings } from "./output/notices.ts";

const PUSHGATEWAY = "HOLDFAST_PUSHGATEWAY_URL";

type Command = "sync" | "drift";

/**
 * Pushes metrics and sends notifications, for every stack, whichever were named. A failure is a warning: the work
 * itself is done.
 */
export async function announce(checkout: Checkout, command: Command): Promise<void> {
  const { env, ledger, fleet } = checkout;
  if (!hasReceivers(env) && !env[PUSHGATEWAY]) return;
  const warn = (error: unknown): void => printWarnings([messageOf(error)]);
  const status = await statusOf(checkout).catch(warn);
  if (!status) return;
  if (env[PUSHGATEWAY]) await pushMetrics(checkout, command, status).catch(warn);
  if (hasReceivers(env)) await notifyFromLedger(ledger, fleet.settings.notify, env, status).then(printWarnings, warn);
}

async function pushMetrics({ env, ledger, fleet }: Checkout, command: Command, status: FleetStatus): Promise<void> {
  const startedAt = Math.floor(performance.timeOrigin);
  const { createMetrics, LAST_SUCCESS } = await import("../server/metrics.ts");
  const known = (await ledger.fleet()).pendingSince;
  let pendingSince = known;
  const metrics = createMetrics({
    read: () => known,
    write(times) {
      pendingSince = times;
    },
  });
  metrics.update({ status, records: await ledger.stacks() });
  if (pendingSince !== known) await ledger.updateFleet((record) => ({ ...record, pendingSince }));
  const recent = await ledger.runs({ limit: 2 * status.stacks.length });
  for (const run of recent) if (Date.parse(run.startedAt) >= startedAt) metrics.observeRun(run);
  if (command === "sync") metrics.observeSync(status);

  const families = (await metrics.render()).split("\n\n");
  const success = families.find((family) => family.includes(`\n${LAST_SUCCESS} `));
  const group = `/metrics/job/holdfast/fleet@base64/${Buffer.from(fleet.settings.notify.name).toString("base64url")}`;
  const put = (path: string, parts: string[]): Promise<void> =>
    deliver(env, PUSHGATEWAY, { method: "PUT", path, type: metrics.contentType, body: `${parts.join("\n")}\n` });
  await put(
    group,
    families.filter((family) => family !== success),
  );
  // PUT replaces a whole group, so the last success has one of its own, which a failed sync leaves alone.
  if (success) await put(`${group}/outcome/success`, [success]);
}
