import { count, shellCommand, some } from "../../base/words.ts";
import { daemonGitDir } from "../../checkout/handover.ts";
import { type Checkout, openEmbeddedLedger } from "../../checkout/in-place.ts";
import type { Ledger } from "../../ledger/ledger.ts";
import { statusOf } from "../../reconcile/fleet-status.ts";
import { pauseStacks, resumeStacks } from "../../reconcile/pause.ts";
import { selectionOf, withCheckout } from "../checkout.ts";
import type { Handler, Report } from "../command.ts";
import { personAt } from "../identity.ts";
import { describePause, statusReport } from "../output/status-report.ts";
import { printable } from "../output/style.ts";

export const pauseCommand: Handler<{ by?: string; reason?: string }> = (context, names, { by, reason }) =>
  withCheckout(context, async (checkout) => {
    const selection = await selectionOf(context, checkout, names, { known: true });
    const pause = { by: by ?? (await personAt(checkout)), reason };
    await inEachLedger(checkout, (ledger) => pauseStacks(ledger, selection, pause));
    const resume = shellCommand("holdfast", "resume", ...names);
    return reportOn(checkout, selection.stacks, [
      `Paused ${count(selection.stacks.length, "stack")}. An apply that has started finishes. To go on: ${resume}`,
    ]);
  });

export const resumeCommand: Handler<object> = (context, names) =>
  withCheckout(context, async (checkout) => {
    const { stacks } = await selectionOf(context, checkout, names, { known: true });
    const ended = new Map<string, string>();
    await inEachLedger(checkout, async (ledger) => {
      const records = await ledger.stacks();
      const pauses = stacks.flatMap((path) => {
        const pause = records.get(path)?.paused;
        return pause ? { path, pause } : [];
      });
      await resumeStacks(
        ledger,
        pauses.map(({ path }) => path),
      );
      for (const { path, pause } of pauses) ended.set(path, `Resumed ${path}, which was ${describePause(pause)}`);
    });
    const lines = [...ended.values()];
    return reportOn(checkout, stacks, lines.length > 0 ? lines : [`Not paused: ${some(stacks)}`]);
  });

/** A daemon that was started from this checkout has an embedded ledger of its own, and would go on applying. */
async function inEachLedger({ repo, fleet, ledger }: Checkout, work: (ledger: Ledger) => Promise<void>): Promise<void> {
  const commonDir = fleet.settings.ledger.kubernetes ? undefined : await daemonGitDir(repo);
  if (commonDir) {
    const ofDaemon = await openEmbeddedLedger(repo, commonDir);
    await work(ofDaemon).finally(() => ofDaemon.close());
  }
  await work(ledger);
}

/** The command has done its work whatever state the stacks are in, so it exits 0. */
async function reportOn(checkout: Checkout, paths: string[], lines: string[]): Promise<Report> {
  const status = await statusOf(checkout);
  const chosen = new Set(paths);
  const { json, text } = statusReport({ ...status, stacks: status.stacks.filter(({ path }) => chosen.has(path)) });
  return { json, text: `${text}\n${printable(lines.join("\n"))}` };
}
