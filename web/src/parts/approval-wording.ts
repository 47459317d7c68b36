/** What approving a hold really does, guard by guard. */
import type { Hold, Objection } from "../../../src/ledger/records.ts";

export interface Wording {
  /** For an approval that is of no one plan, which the page therefore cannot ask about. */
  title?: string;
  effects: string[];
  /** Of the button that goes ahead. */
  label: string;
}

const EFFECTS: Partial<Record<Objection["guard"], string>> = {
  budget: "This plan goes ahead although the sync has spent its destroy budget.",
  state: "The state that was found is taken for this stack's. What it lacks is created again.",
  cluster: "The plan is applied to the cluster that it faces now. The objects in the other one are left there.",
  ownership: "The other stack is not asked. If it loses an object, it becomes pending.",
  recreate: "What exists now is lost or overwritten, and not carried over.",
  tainted: "The live object is deleted and made again.",
  rename: "Nothing is moved: the plan is applied to the state that this stack has found.",
  environment: "This workspace and these var files are taken to be the right ones.",
  release: "The release is not repaired first, so the apply may fail or leave it unlike git.",
  chart: "The edit of the chart is not deployed.",
  revert: "What was changed outside git is undone.",
  conflict: "The conflict is not resolved, so the apply is expected to fail.",
  orphan: "What the killed apply left is not adopted, so the apply may fail on it or make a second one.",
  "former-policy": "The policy that was taken out of the settings is overruled.",
};

export function wordingOf({ objections, leaves, destroys }: Hold): Wording {
  // An approval takes a hand-edited field back, so that conflict is a live change that is undone.
  const guards = new Set(
    objections.map(({ guard, finding }) => (guard === "conflict" && finding?.byHand ? "revert" : guard)),
  );
  if (guards.has("collapse")) {
    return {
      title: "Accept this revision?",
      effects: [
        "Nothing is destroyed. The stacks that it drops show as removed, and their resources stay until you destroy them one by one.",
        "The stacks that remain are synced as usual, and the guards judge their plans.",
      ],
      label: "Accept the revision",
    };
  }
  if (guards.has("rollout")) {
    return {
      title: "Let the rollout go on?",
      effects: ["Every stack that waits for this may run. No plan is approved: the guards still judge each."],
      label: "Let it go on",
    };
  }
  if (leaves) {
    return {
      title: "Move the fleet to the new cluster?",
      effects: [
        "Every stack that had objects in the old cluster is planned again, and may create them in the new one for seven days. The other guards still judge each plan.",
      ],
      label: "Accept the new cluster",
    };
  }
  const effects = [...guards].flatMap((guard) => EFFECTS[guard] ?? []);
  const checked = "The stack is planned again, and nothing is applied unless that is still this plan.";
  if (guards.has("destroy"))
    return { effects: [...effects, checked, "Its history stays."], label: "Destroy the stack" };
  const label = destroys ? "Destroy and apply" : guards.has("revert") ? "Undo and apply" : "Approve and apply";
  return { effects: [...effects, checked], label };
}
