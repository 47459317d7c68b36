import { z } from "zod";
import { messageOf } from "../base/errors.ts";
import type { Ledger } from "../ledger/ledger.ts";
import { deliver } from "./deliver.ts";
import { newsSince, type Observed } from "./news.ts";
import type { NotifySettings } from "./settings.ts";
import { slack } from "./slack.ts";
import { webhook } from "./webhook.ts";

export const RECEIVERS = [slack, webhook];

const snapshotSchema = z.object({
  version: z.literal(1),
  /** By receiver, so that one that is down catches up later while the others hear nothing twice. */
  told: z.record(z.string(), z.array(z.tuple([z.string(), z.string()]))),
});
type Snapshot = z.output<typeof snapshotSchema>;

export function hasReceivers(env: NodeJS.ProcessEnv): boolean {
  return RECEIVERS.some(({ variable }) => env[variable]);
}

/** As `notify`, with the snapshot kept in the ledger. Gives the errors. */
export async function notifyFromLedger(
  ledger: Ledger,
  settings: NotifySettings,
  env: NodeJS.ProcessEnv,
  fleet: Observed,
  options: { url?: string | undefined } = {},
): Promise<string[]> {
  const { snapshot, errors } = await notify(settings, env, (await ledger.fleet()).notified, fleet, options);
  await ledger.updateFleet((record) => ({ ...record, notified: snapshot }));
  return errors;
}

/**
 * Tells each receiver what changed since `previous`, the snapshot that the last call returned. `fleet` must list
 * every stack. It never rejects: what could not be delivered is in `errors`, and is still news at the next call.
 */
export async function notify(
  settings: NotifySettings,
  env: NodeJS.ProcessEnv,
  previous: unknown,
  fleet: Observed,
  { url }: { url?: string | undefined } = {},
): Promise<{ snapshot: Snapshot; errors: string[] }> {
  const before = snapshotSchema.safeParse(previous).data?.told ?? {};
  // Another pipeline on the same ledger may have a receiver that this one lacks.
  const snapshot: Snapshot = { version: 1, told: { ...before } };
  const errors: string[] = [];
  for (const { variable, payload } of RECEIVERS.filter((receiver) => env[receiver.variable])) {
    const { changes, told } = newsSince(before[variable] ?? [], fleet, settings);
    try {
      if (changes.length > 0) {
        const body = JSON.stringify(payload({ fleet: settings.name, revision: fleet.revision, url, changes }));
        await deliver(env, variable, { method: "POST", type: "application/json", body });
      }
      snapshot.told[variable] = told;
    } catch (error) {
      errors.push(messageOf(error));
    }
  }
  return { snapshot, errors };
}
