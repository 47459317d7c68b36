import { attend, type Work } from "./attend.ts";
import { converge, preview } from "./converge.ts";
import { persist } from "./persist.ts";
import type { Runner } from "./run-order.ts";
import { initialise } from "./session.ts";

/** Carries out a run on this machine. A Kubernetes Job calls the same. */
export const runStack: Runner = (order, site) => {
  const work = order.intent === "apply" || order.intent === "destroy" ? converge : preview;
  const persistently: Work = (session, record) => {
    const spent = { budget: 0 };
    return persist(session, session.recorder ? (record.interrupted ?? []) : [], async () => {
      await initialise(session);
      return work(session, record, spent);
    });
  };
  return attend(order, site, persistently);
};
