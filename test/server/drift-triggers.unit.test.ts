import { expect, test } from "vitest";
import { parseSettings } from "../../src/fleet/settings/load.ts";
import type { Stack } from "../../src/fleet/stack.ts";
import type { StackRecord } from "../../src/ledger/records.ts";
import type { StackState } from "../../src/reconcile/status.ts";
import type { DaemonContext } from "../../src/server/daemon/context.ts";
import { DriftTriggers } from "../../src/server/daemon/drift-triggers.ts";
import type { Snapshot } from "../../src/server/daemon/views.ts";
import { EventHub } from "../../src/server/event-hub.ts";

test("a new daemon makes the patch that was asked of the last one, once no apply is held and the stack is resumed", () => {
  const live = new EventHub({ version: "", repository: "", activity: "idle", problems: [], forge: false });
  const triggers = new DriftTriggers({ signal: new AbortController().signal, live } as DaemonContext, () => {});
  const settings = parseSettings("serve: { watch: false, fullPlan: false }");
  const checkAt = (state: StackState, rest: Partial<StackRecord> = {}, apply = "auto"): unknown => {
    const stack = { path: "app", settings: { apply } } as Stack;
    const records = new Map([["app", { path: "app", toPatch: ["key"], ...rest }]]);
    const status = { stacks: [{ path: "app", state }] };
    const snapshot = { checkout: { fleet: { settings, stacks: [stack] } }, records, status } as unknown as Snapshot;
    triggers.update(snapshot);
    return triggers.scheduleOf(stack, snapshot.checkout, records).check;
  };
  expect(checkAt("held")).toBeUndefined();
  expect(checkAt("drifted", { paused: { by: "", at: "" } })).toBeUndefined();
  expect(checkAt("drifted", {}, "approve")).toBeUndefined();
  expect(checkAt("drifted")).toEqual({ at: 0, urgent: true, patch: ["key"] });
  expect(checkAt("drifted", { toPatch: undefined })).toBeUndefined();
});
