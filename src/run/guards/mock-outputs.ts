import { resolve } from "node:path";
import type { SavedPlan } from "../../engine/engine.ts";
import { EngineError } from "../../engine/errors.ts";
import type { Dependency } from "../../fleet/stack.ts";
import { upstreamDirectory } from "../../fleet/stack-id.ts";
import type { Run } from "../context.ts";

/** Why a plan may rest on Terragrunt's `mock_outputs`, in which case it must never be applied. */
export async function mockedInputs(run: Run, plan: SavedPlan): Promise<string[]> {
  if (run.request.intent === "destroy") return [];
  const mockable = run.request.stack.dependencies.filter(
    ({ mocks, consumes }) => mocks !== "never" && consumes.length > 0,
  );
  const reasons: string[] = [];
  for (const dependency of mockable) reasons.push(...(await lacking(run, dependency)));
  // The ledger can be out of date, as when an upstream state has gone since.
  if (reasons.length === 0 && mockable.length > 0 && plan.mocked)
    return ["Terragrunt found no outputs for a dependency, so the plan rests on mock_outputs"];
  return reasons;
}

/** Terragrunt warns when it stands mocks in for all of a unit's outputs, but not when it merges them in for some. */
async function lacking(run: Run, { path, consumes, mocks }: Dependency): Promise<string[]> {
  if (mocks === "always") return [`it reads outputs of ${path} with skip_outputs, which gives it only mock_outputs`];
  const missingFrom = (names: string[]): string[] => {
    if (consumes === "all") return names.length === 0 ? ["outputs"] : [];
    return consumes.filter((name) => !names.includes(name)).map((name) => `output ${name}`);
  };
  const recorded = (await run.ledger.stack(path)).applied?.outputs ?? {};
  if (missingFrom(Object.keys(recorded)).length === 0) return [];
  const missing = missingFrom(await liveOutputs(run, path));
  return missing.length === 0 ? [] : [`${path} has no ${missing.join(" or ")}, so the plan would rest on mock_outputs`];
}

/** A person may have applied the unit without Holdfast. */
async function liveOutputs({ engine, root, signal, request }: Run, path: string): Promise<string[]> {
  const directory = upstreamDirectory(path, request.stack);
  try {
    return Object.keys(JSON.parse((await engine.outputs(resolve(root, directory))) || "{}"));
  } catch (error) {
    if (error instanceof EngineError && !signal.aborted) return [];
    throw error;
  }
}
