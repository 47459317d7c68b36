import { formatDuration } from "../../base/duration.ts";
import { count } from "../../base/words.ts";
import { statusOf } from "../../reconcile/pass.ts";
import { sync } from "../../reconcile/sync.ts";
import { requireStacks, stacksNamed, withCheckout } from "../checkout.ts";
import type { Handler } from "../command.ts";
import { withProgress } from "../progress.ts";
import { sendSignals } from "../signals.ts";
import { statusReport } from "../status-report.ts";

interface Options {
  parallelism?: number;
  force?: boolean;
  verbose?: boolean;
  allowDirty?: boolean;
  allowOlder?: boolean;
  runner: "local" | "job";
}

export const syncCommand: Handler<Options> = (context, names, { runner: where, verbose, ...options }) =>
  withCheckout(
    context,
    async (checkout) => {
      const { fleet, ledger, env } = checkout;
      const startedAt = Math.floor(performance.timeOrigin);
      const stacks = await stacksNamed(context, checkout, names, { known: true });
      const jobs =
        where === "job"
          ? (await import("../../reconcile/job/job-runner.ts")).openJobRunner({ ...checkout, settings: fleet.settings })
          : undefined;
      const [status, interrupted] = await withProgress(
        context,
        async (progress) =>
          [
            await sync(checkout, { ...options, ...progress, stacks, runner: jobs?.runner }),
            progress.signal.aborted,
          ] as const,
        { verbose },
      ).finally(() => jobs?.close());
      requireStacks(checkout, status);
      await sendSignals(env, {
        command: "sync",
        settings: fleet.settings.notify,
        ledger,
        status: () => statusOf(checkout),
        startedAt,
      });
      const ran = status.stacks.filter((stack) => stack.ran).length;
      const footnote = ` (${ran === 0 ? "no engine ran" : `ran ${count(ran, "stack")}`}, ${formatDuration(Date.now() - startedAt)})`;
      const report = statusReport(status, { footnote });
      return interrupted ? { ...report, exit: 1 } : report;
    },
    { fetch: true },
  );
