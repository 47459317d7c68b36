import { z } from "zod";
import { messageOf } from "../base/errors.ts";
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
export type Snapshot = z.output<typeof snapshotSchema>;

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
  const snapshot: Snapshot = { version: 1, told: {} };
  const errors: string[] = [];
  for (const { variable, payload } of RECEIVERS.filter((receiver) => env[receiver.variable])) {
    const known = before[variable] ?? [];
    const { changes, told } = newsSince(known, fleet, settings);
    try {
      if (changes.length > 0) {
        const body = JSON.stringify(payload({ fleet: settings.name, revision: fleet.revision, url, changes }));
        await deliver(env, variable, { method: "POST", type: "application/json", body });
      }
      snapshot.told[variable] = told;
    } catch (error) {
      snapshot.told[variable] = known;
      errors.push(messageOf(error));
    }
  }
  return { snapshot, errors };
}
