/** The evidence about a stack that has never been applied and whose state is empty: what else it may be meant to be. */
import { posix } from "node:path";
import { EngineError } from "../../engine/errors.ts";
import { actionOf, priorResources } from "../../engine/formats/plan.ts";
import { managedCount } from "../../engine/formats/state.ts";
import { environmentFilesOf, fileOf, namesNoEnvironment } from "../../fleet/environment-files.ts";
import { matchesDirectory } from "../../fleet/globs.ts";
import { stacksDeclaredIn } from "../../fleet/settings/deployments.ts";
import { SETTINGS_FILE } from "../../fleet/settings/load.ts";
import { codeSharedWith } from "../../fleet/shared-code.ts";
import type { Fleet, Stack, StackSettings } from "../../fleet/stack.ts";
import { readText, type Tree } from "../../git/tree.ts";
import { type Environments, judgeEnvironments } from "../../guard/environments.ts";
import { lineageOf } from "../../guard/state-identity.ts";
import type { Objection } from "../../ledger/records.ts";
import type { Run } from "../context.ts";
import type { Planned } from "../steps/plan.ts";

export interface FirstSync {
  objections: Objection[];
  /** The removed stacks whose state another stack has now, so that this one is not one of them renamed. */
  succeeded: string[];
}

interface Files {
  fleet: Fleet;
  tree: Tree;
}

const ENOUGH_TO_NAME = 3;

export async function firstSyncOf(run: Run, planned: Planned): Promise<FirstSync | undefined> {
  const { request, record, ledger, readFleet, env } = run;
  if (!readFleet || record.applied || record.attempted || !createsEverything(planned)) return undefined;
  const { stack } = request;
  const files = await readFleet();
  const workspace = stack.settings.workspace ?? (env.TF_WORKSPACE || "default");
  const workspaces = await workspacesInUse(run, files, workspace);
  const environments = {
    workspaces: workspaces ?? [],
    unlisted: !workspaces && !stack.settings.workspace && !env.TF_WORKSPACE && readsWorkspace(stack, files.tree),
    varFiles: unusedVarFiles(stack, files),
    accidental: isAccidental(stack, files.fleet) ? stack.path : undefined,
    library: await asLibrary(run, files.fleet),
  };
  const others = new Set(files.fleet.stacks.flatMap(({ path, state }) => (path !== stack.path && state) || []));
  const removed = await Promise.all(request.removed.map((path) => ledger.stack(path)));
  return {
    objections: judgeEnvironments(workspace, environments),
    succeeded: removed.flatMap(({ path, applied }) => (applied?.state && others.has(applied.state) ? path : [])),
  };
}

/** `deploymentsFrom` takes every file that fits. A deployment that the settings name is meant, whatever its name. */
export function isAccidental({ directory, deployment }: Stack, { settings }: Fleet): boolean {
  if (deployment === undefined || !namesNoEnvironment(deployment)) return false;
  return !settings.stacks.some(
    ({ match, deployments = {} }) => matchesDirectory(match, directory) && Object.hasOwn(deployments, deployment),
  );
}

async function asLibrary({ request, ledger }: Run, { stacks, settings }: Fleet): Promise<Environments["library"]> {
  const { directory, kind } = request.stack;
  if (kind !== "terraform" || matchesDirectory(settings.include, directory)) return undefined;
  const readers = stacks
    .filter((other) => codeSharedWith(other.directory, other.inputs).includes(directory))
    .map(({ path }) => path);
  const isLibrary = readers.length > 0 || (await ledger.fleet()).backendModules?.includes(directory);
  return isLibrary ? { directory, readers } : undefined;
}

function createsEverything({ plan }: Planned): boolean {
  if (plan.leftOut?.length) return false;
  const creates = plan.resource_changes?.some((one) => actionOf(one) === "create") === true;
  return creates && ![...priorResources(plan), ...(plan.resource_drift ?? [])].some(({ mode }) => mode === "managed");
}

/** `undefined` if the backend does not list them. */
async function workspacesInUse(run: Run, files: Files, own: string): Promise<Environments["workspaces"] | undefined> {
  const { request, engine, ledger, signal, log } = run;
  // Some backends have no workspaces, and credentials may reach only one.
  const refused = (error: unknown): undefined => {
    if (!(error instanceof EngineError) || signal.aborted) throw error;
    log.write("the backend's other workspaces could not be read");
  };
  const listed = await engine.otherWorkspaces(own).catch(refused);
  if (!listed) return undefined;
  const claimed = new Set(claimedWorkspaces(request.stack, files));
  const found: Environments["workspaces"] = [];
  for (const name of listed.filter((one) => !claimed.has(one))) {
    const state = await engine.stateOfWorkspace(name).catch(refused);
    const [lineage, resources] = state ? [lineageOf(state), managedCount(state)] : [];
    const isKnown = lineage !== undefined && (await ledger.inventory.stacksWithState(lineage)).length > 0;
    // Backends list `default` whether or not it exists.
    const mayBeInUse = state ? resources !== 0 && !isKnown : name !== "default";
    if (mayBeInUse && found.push({ name, resources }) === ENOUGH_TO_NAME) break;
  }
  return found;
}

function readsWorkspace({ inputs }: Stack, tree: Tree): boolean {
  return inputs.some(
    ({ name, kind, via }) =>
      kind === "hcl" && !via.startsWith("widened") && readText(tree, name)?.includes("terraform.workspace"),
  );
}

/** Those of its directory, excluded ones too. Stacks that name their workspaces may also share one backend block. */
function claimedWorkspaces({ directory, settings }: Stack, { fleet, tree }: Files): string[] {
  const named = ({ workspace, env }: StackSettings): string | undefined => workspace ?? env.TF_WORKSPACE;
  return [
    ...stacksDeclaredIn(tree, fleet.settings, directory).map(({ declared }) => named(declared.settings) ?? "default"),
    ...(named(settings) === undefined ? [] : fleet.stacks.flatMap((other) => named(other.settings) ?? [])),
  ];
}

function unusedVarFiles(stack: Stack, { fleet, tree }: Files): string[] {
  const { directory, deployment } = stack;
  const files = environmentFilesOf(tree, directory).vars.flatMap((family) =>
    family.names.map((name) => ({ name, file: posix.join(directory, fileOf(family, name)) })),
  );
  // A widened scope takes in files that nothing passes to the engine.
  const uses = ({ inputs }: Stack, file: string): boolean =>
    inputs.some(({ name, kind, via }) => name === file && (kind === "hcl" || via.endsWith(SETTINGS_FILE)));
  if (files.some(({ file }) => uses(stack, file))) return [];
  return files
    .filter(({ name, file }) => (deployment ?? name) === name && !fleet.stacks.some((other) => uses(other, file)))
    .map(({ file }) => file);
}
