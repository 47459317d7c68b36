import { groupFindings } from "../../drift/report.ts";
import { statusOf } from "../../reconcile/pass.ts";
import { survey } from "../../reconcile/survey.ts";
import { requireStacks, stacksNamed, withCheckout } from "../checkout.ts";
import type { Handler } from "../command.ts";
import { driftMarkdown, driftText } from "../drift-report.ts";
import { withProgress } from "../progress.ts";
import { sendSignals } from "../signals.ts";
import { exitCodeOf } from "../status-report.ts";

interface Options {
  quick?: boolean;
  full?: boolean;
  markdown?: boolean;
  details?: boolean;
  parallelism?: number;
  verbose?: boolean;
}

export const drift: Handler<Options> = (
  context,
  names,
  { quick, full, markdown, details = false, parallelism, verbose },
) =>
  withCheckout(context, async (checkout) => {
    const { fleet, ledger, env } = checkout;
    const startedAt = Math.floor(performance.timeOrigin);
    const stacks = await stacksNamed(context, checkout, names);
    const mode = quick ? "quick" : full ? "full" : "default";
    const [result, interrupted] = await withProgress(
      context,
      async (progress) =>
        [await survey(checkout, { ...progress, stacks, mode, parallelism }), progress.signal.aborted] as const,
      { verbose },
    );
    requireStacks(checkout, result);
    await sendSignals(env, {
      command: "drift",
      settings: fleet.settings.notify,
      ledger,
      status: () => statusOf(checkout),
      startedAt,
    });
    const groups = groupFindings(result.stacks);
    return {
      json: { ...result, groups: groups.map(({ findings: _findings, ...group }) => group) },
      text: (markdown ? driftMarkdown : driftText)(result, groups, details),
      exit: interrupted ? 1 : exitCodeOf(result),
    };
  });
