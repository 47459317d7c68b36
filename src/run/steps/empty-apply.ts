/** A plan with no changes is not applied, unless the apply itself would do something that no plan shows. */
import { readFile } from "node:fs/promises";
import { resolve } from "node:path";
import { ifMissing } from "../../base/errors.ts";
import { hooksIntoApply } from "../../engine/terragrunt/extra-arguments.ts";
import { changedInputs } from "../changes.ts";
import type { Run } from "../context.ts";
import { hasNewKey } from "./supplied-key.ts";

const ENCRYPTS = /^\s*"?encryption"?\s*[=:]?\s*\{/m;
/** State keeps these, and they decide the order of a later destroy. */
const ORDERS = /\b(depends_on|create_before_destroy)\b/;

export async function needsEmptyApply(run: Run): Promise<boolean> {
  const { request, record, root, env } = run;
  const { stack, intent, approvedOnly } = request;
  const { applied } = record;
  if (intent !== "apply") return false;
  // Where that needs an approval, the guards have asked for it.
  if (setsOffHook(run)) return true;
  if ((approvedOnly || stack.settings.apply === "approve") && hasHook(run)) return false;
  const code = stack.inputs.filter(({ kind, hash }) => kind === "hcl" && hash !== "absent").map(({ name }) => name);
  const mentions = async (files: string[], pattern: RegExp): Promise<boolean> => {
    for (const file of files)
      if (pattern.test((await readFile(resolve(root, file), "utf8").catch(ifMissing)) ?? "")) return true;
    return false;
  };
  // Only an apply writes the state under a new key, and the key can come from anywhere.
  if (env.TF_ENCRYPTION || (await mentions(code, ENCRYPTS))) return true;
  if (!applied || applied.fingerprint === stack.fingerprint || request.onlyUpgraded) return false;
  const changed = applied.inputs ? changedInputs(stack, applied).filter((name) => code.includes(name)) : code;
  return mentions(changed, ORDERS);
}

/** Whether it is a unit that has changed and has a hook on `apply`, which is then to run whatever the plan says. */
export function setsOffHook(run: Run): boolean {
  const { request, record } = run;
  const hasChanged = record.applied !== undefined && record.applied.fingerprint !== request.stack.fingerprint;
  return request.intent !== "destroy" && ((hasChanged && !request.onlyUpgraded) || hasNewKey(run)) && hasHook(run);
}

function hasHook({ request, root }: Run): boolean {
  const { kind, inputs, terragruntFiles } = request.stack;
  const files = terragruntFiles ?? inputs.map(({ name }) => name).filter((name) => name.endsWith(".hcl"));
  return kind === "terragrunt" && hooksIntoApply(files.map((file) => resolve(root, file)));
}
