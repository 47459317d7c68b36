import { resolve } from "node:path";
import { isObject } from "../../base/json.ts";
import type { SavedPlan } from "../../engine/engine.ts";
import { EngineError } from "../../engine/errors.ts";
import type { Dependency } from "../../fleet/stack.ts";
import { upstreamDirectory } from "../../fleet/stack-id.ts";
import type { Run } from "../context.ts";

type Outputs = Record<string, unknown>;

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
async function lacking(run: Run, { path, consumes, merged = [] }: Dependency): Promise<string[]> {
  const needed = [...(consumes === "all" ? [] : consumes.map((name) => [name])), ...merged];
  const missingFrom = (outputs: Outputs): string[] => {
    if (consumes === "all" && Object.keys(outputs).length === 0) return ["outputs"];
    return [...new Set(needed.flatMap((keys) => firstAbsent(outputs, keys) ?? []))].map((name) => `output ${name}`);
  };
  // The ledger knows the outputs' names, and not the keys inside them.
  const recorded = Object.keys((await run.ledger.stack(path)).applied?.outputs ?? {});
  if (missingFrom(Object.fromEntries(recorded.map((name) => [name, {}]))).length === 0) return [];
  const missing = missingFrom(await liveOutputs(run, path));
  return missing.length === 0 ? [] : [`${path} has no ${missing.join(" or ")}, so the plan would rest on mock_outputs`];
}

/** A real value that is no map replaces its mock whole. */
function firstAbsent(outputs: Outputs, keys: string[]): string | undefined {
  let value: unknown = outputs;
  for (const [at, key] of keys.entries()) {
    if (!isObject(value)) break;
    if (!Object.hasOwn(value, key)) return keys.slice(0, at + 1).join(".");
    value = value[key];
  }
  return undefined;
}

/** A person may have applied the unit without Holdfast. */
async function liveOutputs({ engine, root, signal, request }: Run, path: string): Promise<Outputs> {
  const directory = upstreamDirectory(path, request.stack);
  try {
    const printed = (await engine.outputs(resolve(root, directory))) || "{}";
    const outputs = Object.entries<{ value: unknown }>(JSON.parse(printed));
    return Object.fromEntries(outputs.map(([name, { value }]) => [name, value]));
  } catch (error) {
    if (error instanceof EngineError && !signal.aborted) return {};
    throw error;
  }
}
