import { digest } from "../base/digest.ts";
import { isObject } from "../base/json.ts";
import { count, shellCommand } from "../base/words.ts";
import { actionOf, type Plan } from "../engine/formats/plan.ts";
import { managedCount, type State } from "../engine/formats/state.ts";
import { STACK_DIRECTORY } from "../engine/terragrunt/copies.ts";
import { splitId } from "../fleet/stack-id.ts";
import type { Applied, Objection, StackRecord } from "../ledger/records.ts";
import { destroyedBy } from "./destruction.ts";
import { lineageOf } from "./state-identity.ts";

const SIGNATURE_SIZE = 40;
const NAMING = ["name", "namespace", "bucket", "path", "filename", "input"];

interface Newcomer {
  path: string;
  directory: string;
  inputs: Record<string, string> | undefined;
}

/** A sample of the names of a stack's resources. The hashes are too short to give a value away. */
export function signatureOf(state: State): string[] {
  const marks = state.resources.flatMap(({ mode, type, name, instances }) =>
    mode === "managed" ? instances.map(({ attributes }) => markOf(type, name, attributes)) : [],
  );
  return [...new Set(marks)].sort().slice(0, SIGNATURE_SIZE);
}

function markOf(type: string, name: string, values: unknown): string {
  const attribute = (owner: unknown, key: string): unknown => {
    const value = isObject(owner) ? owner[key] : undefined;
    // State wraps a dynamic attribute with its type, and a plan does not.
    return isObject(value) && "type" in value && "value" in value ? value.value : value;
  };
  const metadata = attribute(attribute(values, "manifest") ?? values, "metadata");
  const named = type.startsWith("kubernetes_") ? [metadata].flat()[0] : values;
  return digest([type, name, NAMING.map((key) => attribute(named, key) || null)]).slice(0, 4);
}

/**
 * Objects if a stack with empty state is about to create what a removed stack still holds: it is a deployment in that
 * stack's place, has its files, is another instance of its code, or creates most of its resources. `inputs` are the new
 * stack's, in the form that the ledger keeps.
 */
export function judgeRename(
  stack: Newcomer,
  { plan, state }: { plan: Plan; state: State },
  removed: StackRecord[],
): Objection[] {
  if (managedCount(state) > 0) return [];
  const creates = (plan.resource_changes ?? []).filter((resource) => actionOf(resource) === "create");
  const created = new Set(creates.map(({ type, name, change }) => markOf(type, name, change.after)));
  const files = ownFiles(stack.directory, stack.inputs);
  const former = removed.filter(({ path, applied }) => {
    if (!applied || applied.resources === 0 || created.size === 0) return false;
    const signature = applied.signature ?? [];
    const shared = signature.filter((mark) => created.has(mark)).length;
    const directory = splitId(path).directory === stack.directory ? stack.directory : path;
    const hasItsFiles = files !== undefined && files === ownFiles(directory, applied.inputs);
    const hasItsCode = isSibling({ ...stack, creates: creates.length }, path, applied);
    return path === stack.directory || hasItsFiles || hasItsCode || shared > signature.length / 2;
  });
  return former.map(({ path }) => ({
    guard: "rename",
    reason: `this looks like ${path} renamed, but its state is empty: the plan would create everything again`,
    commands: [shellCommand("holdfast", "move", path, stack.path)],
  }));
}

/**
 * A deployment or a generated unit is often renamed together with a value that holds its name, so that neither its files
 * nor its resources match. Ids that differ only in a number, such as those of previews, are a series and no rename.
 */
function isSibling(
  { path, directory, inputs = {}, creates }: Newcomer & { creates: number },
  removed: string,
  applied: Applied,
): boolean {
  if (path.replace(/\d+/g, "0") === removed.replace(/\d+/g, "0")) return false;
  if (path !== directory && splitId(removed).directory === directory) return true;
  const names = (hashes: Record<string, string>): string => Object.keys(hashes).sort().join("\0");
  const areGenerated = [path, removed].every((id) => id.split("/").includes(STACK_DIRECTORY));
  const hasItsSource = applied.inputs !== undefined && names(inputs) === names(applied.inputs);
  // Units with remote sources all read the same files of the repository, so their size has to match too.
  return areGenerated && hasItsSource && creates === applied.resources;
}

/** The removed stack whose state a new one has found. */
export function formerSelf(state: State | undefined, removed: StackRecord[]): StackRecord | undefined {
  const lineage = state && lineageOf(state);
  return lineage === undefined ? undefined : removed.find(({ applied }) => applied?.lineage === lineage);
}

/** A removed stack loses nothing unasked, and a rename does not shed its `apply` mode or its pause. */
export function judgeTakeover(
  former: StackRecord | undefined,
  { plan, changes, formerMode = "auto" }: { plan: Plan; changes: boolean; formerMode?: string | undefined },
): Objection[] {
  if (!former || !changes) return [];
  const destroyed = destroyedBy(plan).length;
  const whose = `this state is that of the removed stack ${former.path}`;
  const advice = "Approve if this is that stack renamed, or else give it a backend key of its own";
  if (destroyed > 0)
    return [
      {
        guard: "rename",
        reason: `${whose}, and the plan deletes or replaces ${count(destroyed, "resource")}. ${advice}`,
      },
    ];
  if (former.paused) return [{ guard: "rename", reason: `${whose}, which ${former.paused.by} has paused` }];
  return formerMode === "auto" ? [] : [{ guard: "rename", reason: `${whose}, which had apply: ${formerMode}` }];
}

/** A move to the wrong stack gives it resources that its code does not have. */
export function judgeMoved(applied: Applied | undefined, plan: Plan): Objection[] {
  const destroyed = destroyedBy(plan).length;
  if (applied?.movedFrom === undefined || destroyed === 0) return [];
  const what = `the plan deletes or replaces ${count(destroyed, "resource")}`;
  const reason = `this state was moved here from ${applied.movedFrom}, and ${what}. Approve if this is that stack renamed`;
  return [{ guard: "rename", reason }];
}

/** By content alone, since a deployment's var file is renamed with it. */
function ownFiles(directory: string, inputs: Record<string, string> = {}): string | undefined {
  const own = Object.entries(inputs).filter(([name]) => name.startsWith(`${directory}/`));
  return own.length > 0 ? digest(own.map(([, hash]) => hash).sort()) : undefined;
}
