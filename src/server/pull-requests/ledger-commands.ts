import type { PlanReport } from "../../forge/plan-comment.ts";
import { forDashboard, needsLedger } from "../hints.ts";

const ON_THE_PAGE = "Once it is merged, the page of a held stack in the dashboard has the ways to settle it.";

/** Whoever reads the daemon's comment cannot reach its ledger, so the commands that need that give way to the dashboard. */
export function withoutLedgerCommands(report: PlanReport): PlanReport {
  const objections = report.stacks.flatMap(({ hold }) => hold?.objections ?? []);
  const dropsAny = objections.some(({ commands }) => commands?.some(needsLedger));
  const stacks = report.stacks.map(({ hold, ...stack }) => ({
    ...stack,
    reasons: stack.reasons.map(forDashboard),
    hold: hold && {
      ...hold,
      objections: hold.objections.map((objection) => ({
        ...objection,
        reason: forDashboard(objection.reason),
        commands: objection.commands?.filter((command) => !needsLedger(command)),
      })),
    },
  }));
  return { ...report, stacks, notes: [...(report.notes ?? []), ...(dropsAny ? [ON_THE_PAGE] : [])] };
}
