import { messageOf } from "../base/errors.ts";
import type { Ledger } from "../ledger/ledger.ts";

import { deliver } from "../notify/deliver.ts";
import { notify, RECEIVERS } from "../notify/notify.ts";
import type { NotifySettings } from "../notify/settings.ts";
import type { FleetStatus } from "../reconcile/status.ts";

import { printWarnings } from "./notices.ts";

const PUSHGATEWAY = "HOLDFAST_PUSHGATEWAY_URL";

export interface Finished {
  command: "sync" | "drift";
  settings: NotifySettings;
  ledger: Ledger;
  /** Every stack, whichever were named. Asked for only if there is someone to tell. */
  status(): Promise<FleetStatus>;
  /** When the command started, in milliseconds. */
  startedAt: number;
}

/** Pushes metrics and sends notifications after a command. A failure is a warning: the work itself is done. */
export async function sendSignals(env: NodeJS.ProcessEnv, finished: Finished): Promise<void> {
  const notifying = RECEIVERS.some(({ variable }) => env[variable]);
  if (!notifying && !env[PUSHGATEWAY]) return;
  const warn = (error: unknown): void => printWarnings([messageOf(error)]);
  const status = await finished.status().catch(warn);
  if (!status) return;
  if (env[PUSHGATEWAY]) await pushMetrics(env, finished, status).catch(warn);
  if (notifying) await tell(env, finished, status).then(printWarnings, warn);
}

async function tell(env: NodeJS.ProcessEnv, { ledger, settings }: Finished, status: FleetStatus): Promise<string[]> {
  const { snapshot, errors } = await notify(settings, env, (await ledger.fleet()).notified, status);
  await ledger.updateFleet((record) => ({ ...record, notified: snapshot }));
  return errors;
}

async function pushMetrics(env: NodeJS.ProcessEnv, finished: Finished, status: FleetStatus): Promise<void> {
  const { command, ledger, settings, startedAt } = finished;
  const { createMetrics, LAST_SUCCESS } = await import("../server/metrics.ts");
  const metrics = createMetrics();
  metrics.update({ status, records: await ledger.stacks() });
  const recent = await ledger.runs({ limit: 2 * status.stacks.length });
  for (const run of recent) if (Date.parse(run.startedAt) >= startedAt) metrics.observeRun(run);
  if (command === "sync") metrics.observeSync(status);

  const families = (await metrics.render()).split("\n\n");
  const success = families.find((family) => family.includes(`\n${LAST_SUCCESS} `));
  const group = `/metrics/job/holdfast/fleet@base64/${Buffer.from(settings.name).toString("base64url")}`;
  const put = (path: string, parts: string[]): Promise<void> =>
    deliver(env, PUSHGATEWAY, { method: "PUT", path, type: metrics.contentType, body: `${parts.join("\n")}\n` });
  await put(
    group,
    families.filter((family) => family !== success),
  );
  // PUT replaces a whole group, so the last success has one of its own, which a failed sync leaves alone.
  if (success) await put(`${group}/outcome/success`, [success]);
}
