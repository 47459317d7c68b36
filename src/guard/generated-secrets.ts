/** A generated password or key has no name in the world, so a plan that makes it anew looks harmless. All of it is pure. */
import { canonicalJson } from "../base/digest.ts";
import { isObject } from "../base/json.ts";
import { actionOf, type Plan, type ResourceChange } from "../engine/formats/plan.ts";
import { hasMark } from "../engine/formats/sensitive.ts";
import type { Objection } from "../ledger/records.ts";
import { generatesSecret } from "./disposable.ts";
import type { Fixable } from "./ownership.ts";
import { type Lists, listingOfResource } from "./protect-lists.ts";
import { importCommand } from "./release.ts";

/** One address drops a secret, and another generates one from the same arguments. */
export function judgeRenamedSecrets(stack: string, plan: Plan, lists: Lists): Fixable[] {
  const [deleted, created] = [generators(plan, "delete"), generators(plan, "create")];
  return deleted.flatMap((old): Fixable[] => {
    const alike = created.filter((other) => hasSameArguments(old, other));
    const namesakes = alike.filter((other) => localAddress(other) === localAddress(old));
    const rivals = deleted.filter((other) => other.type === old.type);
    const [twin] = namesakes.length === 1 ? namesakes : alike.length === 1 && rivals.length === 1 ? alike : [];
    if (!twin || listingOfResource(old, lists) === "disposable") return [];
    const reason = `the plan drops the secret in ${old.address}, and generates a new one as ${twin.address}`;
    return [{ guard: "recreate", reason, fixes: [{ stack, block: "moved", from: old.address, to: twin.address }] }];
  });
}

/** An object that changes hands can be imported, but the generator of its password does not come along. */
export function judgeOverwrittenSecrets(stack: string, plan: Plan): Objection[] {
  const [generator] = generators(plan, "create");
  if (!generator) return [];
  const overwritten = (plan.resource_changes ?? []).filter(
    ({ change }) => change.importing && change.actions.includes("update") && hasMark(change.after_unknown),
  );
  return overwritten.map(({ address }) => ({
    guard: "recreate",
    reason: `the plan imports ${address}, and may overwrite it with the new secret of ${generator.address}. To keep the old secret, import that too`,
    commands: [importCommand(stack, generator.address, "VALUE")],
  }));
}

function generators({ resource_changes = [] }: Plan, action: "create" | "delete"): ResourceChange[] {
  return resource_changes.filter((resource) => generatesSecret(resource.type) && actionOf(resource) === action);
}

function hasSameArguments({ type, change: { before } }: ResourceChange, other: ResourceChange): boolean {
  const { after } = other.change;
  if (type !== other.type || !isObject(before) || !isObject(after)) return false;
  return Object.entries(after).every(([name, value]) => canonicalJson(value) === canonicalJson(before[name] ?? null));
}

function localAddress({ address, type, name }: ResourceChange): string {
  return address.slice(address.lastIndexOf(`${type}.${name}`));
}
