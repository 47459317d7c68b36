/** Which findings a person can have put back, and what they agree to by asking. All of it is pure. */
import { digest } from "../../base/digest.ts";
import { MASK } from "../../base/secrets.ts";
import type { Settings } from "../../fleet/settings/schema.ts";
import type { Stack } from "../../fleet/stack.ts";
import { type Finding, findingKey } from "../../ledger/drift-records.ts";
import { isKeepable } from "../keepable.ts";
import { isHandEditedMetadata } from "./plan.ts";

/** Identifies a finding as a person saw it. Where its value is masked or cut, the time of the edit stands in for that. */
export function shownKey(finding: Finding): string {
  const { found = "", changedAt } = finding;
  const isHidden = found.includes(MASK) || found.endsWith("…");
  return digest([findingKey(finding), found, isHidden ? changedAt : undefined]).slice(0, 16);
}

/** `undefined` for what would come back by itself, fail, or run a Job again. */
export function wayBack(finding: Finding, stack: Stack, settings: Settings): "apply" | "patch" | undefined {
  const { cause, byHand, latent, release, object, type, path, field, wanted, entangled } = finding;
  if (!isKeepable(finding) || finding.unread || object?.kind === "Job" || (cause === "conflict" && !byHand))
    return undefined;
  // A server-side apply removes only its own fields.
  const isAddition = /^(kubernetes|kubectl)_manifest$/.test(type) && field !== undefined && wanted === undefined;
  const isBeyondThePlan = type === "kubectl_manifest" && entangled && path !== "" && cause !== "conflict";
  if (!release && !latent && !isAddition && !isBeyondThePlan) return "apply";

  if (!mayPatch(stack, settings)) return undefined;
  if (latent) return isHandEditedMetadata(finding) ? "patch" : undefined;
  return release?.madeBy === undefined && (field !== undefined || cause === "deleted") ? "patch" : undefined;
}

/** A patch has no plan for an approver or a policy to judge. */
export function mayPatch(stack: Stack, { guard }: Settings): boolean {
  return stack.settings.apply !== "approve" && guard.policy === undefined;
}
