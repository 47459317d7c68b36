/** A key from `envFrom` is in no fingerprint, so a drift check compares it with the one that the state was written under. */
import { resolve } from "node:path";
import { keyMaterial } from "../../engine/encryption-key.ts";
import { secretHash } from "../../fleet/inputs/secret-hash.ts";
import { readFiles, readModuleFiles } from "../../hcl/module-files.ts";
import type { Run } from "../context.ts";
import { planSiteOf } from "../plan-site.ts";
import { madePending } from "../transitions.ts";

/** A hash of the key of the latest plan, for a stack that encrypts its state and whose `envFrom` may supply the key. */
export function suppliedKey(run: Run): string | undefined {
  if (!maySupply(run)) return undefined;
  const material = keyMaterial(readModuleFiles(run.engineEnvironment.places().working), planSiteOf(run).env);
  const name = `key of ${run.request.stack.path}`;
  return material.length > 0 ? secretHash(name, JSON.stringify(material)).slice(0, 6) : undefined;
}

export function hasNewKey(run: Run): boolean {
  const written = run.record.applied?.outside?.key;
  return written !== undefined && suppliedKey(run) !== written;
}

export async function noteNewKey(run: Run): Promise<void> {
  const { path, settings } = run.request.stack;
  if (settings.follow === false || !hasNewKey(run)) return;
  const at = new Date().toISOString();
  await run.ledger.updateStack(path, (now) => madePending(now, "its encryption key has changed", at));
}

/** Terragrunt's `get_env` can pass on a variable of any name. */
function maySupply({ root, request: { stack } }: Run): boolean {
  const names = Object.keys(stack.settings.envFrom);
  if (names.some((name) => name === "TF_ENCRYPTION" || name.startsWith("TF_VAR_"))) return true;
  if (names.length === 0 || stack.kind !== "terragrunt") return false;
  const files = stack.terragruntFiles && readFiles(stack.terragruntFiles.map((file) => resolve(root, file)));
  return files?.some(({ text }) => names.some((name) => text.includes(`"${name}"`))) ?? true;
}
