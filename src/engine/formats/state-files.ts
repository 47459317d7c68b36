/**
 * Reads a state from a plan file. `state pull` costs a process that checks every provider's package again, so it is kept
 * for where the file does not tell, as when it is encrypted.
 */

import { readFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { type Unzipped, unzipSync } from "fflate";
import { ifMissing } from "../../base/errors.ts";
import { DOCUMENT_LIMIT } from "./output.ts";
import type { Plan } from "./plan.ts";
import { type State, stateInFile } from "./state.ts";

/** Where an engine leaves a state that its backend did not take. */
export const UNSAVED_STATE = "errored.tfstate";

/**
 * The state that a saved plan was made from. A plan file is a ZIP archive that holds it from before and after the refresh.
 * Both already show the plan's imports and moves, so a plan that has any does not tell.
 */
export function stateInPlan(file: string, { resource_changes = [] }: Plan = {}): State | undefined {
  if (resource_changes.some(({ previous_address, change }) => previous_address || change.importing)) return undefined;
  const entries = statesInArchive(readFileSync(file));
  const [stored, refreshed] = ["tfstate-prev", "tfstate"].map((name) =>
    stateInFile(new TextDecoder().decode(entries[name])),
  );
  // Only the refreshed one says which state it is.
  return stored && refreshed?.lineage ? { ...stored, lineage: refreshed.lineage, serial: refreshed.serial } : undefined;
}

/** Nothing for what is no whole archive, such as an encrypted plan, or a bookmark for a run in HCP Terraform. */
function statesInArchive(archive: Uint8Array): Unzipped {
  try {
    return unzipSync(archive, {
      filter: ({ name, originalSize }) => name.startsWith("tfstate") && originalSize <= DOCUMENT_LIMIT,
    });
  } catch {
    return {};
  }
}

/** The backend that `init` has set up in a data directory, and the workspace that is selected. It may hold secrets. */
export async function recordedBackend(
  data: string,
): Promise<{ type: string; config: Record<string, unknown>; workspace: string }> {
  const [recorded, selected] = await Promise.all(
    ["terraform.tfstate", "environment"].map((name) => readFile(join(data, name), "utf8").catch(ifMissing)),
  );
  return {
    type: "local",
    config: {},
    ...JSON.parse(recorded ?? "{}").backend,
    workspace: selected?.trim() || "default",
  };
}
