/** What a killed apply created but never wrote to state. Planning alone would create it again, and fail or duplicate it. */

import { EngineError, isEngineError } from "../../engine/errors.ts";
import { actionOf, type Plan } from "../../engine/formats/plan.ts";
import type { Creation } from "../../ledger/records.ts";
import { releaseNameOf } from "../../provider/helm-release.ts";
import { identityOf } from "../../provider/identity.ts";
import { STATE_ONLY } from "../../provider/managed.ts";
import type { Run } from "../context.ts";
import { type Planned, plan } from "../steps/plan.ts";
import type { Adoptable } from "./find-orphans.ts";
import { withCopyOfLocalState } from "./local-state.ts";

/** What an apply of this plan could leave behind unrecorded. */
export function creationsOf({ resource_changes = [] }: Plan): Creation[] {
  return resource_changes.flatMap((resource) => {
    const { address, type, change } = resource;
    const action = actionOf(resource);
    // What exists only in state, or overwrites what it finds, is safe to create again.
    if ((action !== "create" && action !== "replace") || STATE_ONLY.test(type)) return [];
    const identity = identityOf(type, change.after);
    const release = releaseNameOf(type, change.after);
    const object = release ? { apiVersion: "helm.sh/v3", kind: "Release", ...release } : identity?.object;
    return identity?.form === "patch" ? [] : [{ address, type, object }];
  });
}

/**
 * Imports the orphans of dead runs and plans again, until none is left: each import can tell the next plan the name of
 * another. What cannot be imported safely goes into the plan's `orphans`, and holds it.
 */
export async function adoptOrphans(run: Run, first: Planned): Promise<Planned> {
  const { interrupted } = run.record;
  if (!interrupted) return first;
  const { findOrphans, unadopted } = await import("./find-orphans.ts");
  const imported = new Set<string>();
  for (let planned = first; ; planned = await plan(run, first.options)) {
    const found = await findOrphans(run, interrupted, planned.plan);
    const orphans = found.flatMap((orphan) => ("guard" in orphan ? [orphan] : []));
    const importedBefore = imported.size;
    for (const orphan of found) {
      if ("guard" in orphan) continue;
      const failure = imported.has(orphan.address)
        ? "it was imported, but the plan still creates it"
        : await adopt(run, orphan);
      if (failure === undefined) imported.add(orphan.address);
      else orphans.push(unadopted(run.request.stack.path, orphan, failure));
    }
    if (imported.size === importedBefore) return { ...planned, orphans };
  }
}

/** Gives the engine's reason if it refuses the import. */
export async function adopt(run: Run, { address, id }: Adoptable): Promise<string | undefined> {
  const { engine, log } = run;
  const importIt = (): Promise<void> => withCopyOfLocalState(run, () => engine.import(address, id));
  log.enter("recover", `adopting ${address}, which an interrupted run created`);
  try {
    await importIt().catch(async (error: unknown) => {
      if (!isEngineError(error, "already-managed")) throw error;
      // The run was replacing it, and state still names the old object, which the plan has found to be gone.
      await withCopyOfLocalState(run, () => engine.remove(address));
      await importIt();
    });
    return undefined;
  } catch (error) {
    if (!(error instanceof EngineError) || error.result.stopped || error.abrupt || error.lock) throw error;
    return error.message;
  }
}
