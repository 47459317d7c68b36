import { nameIn, type Tree } from "../git/tree.ts";
import { link, neighboursIn } from "./dependencies.ts";
import { type Discovered, type Discovery, discover, examineStack } from "./discover.ts";
import { examine } from "./examine.ts";
import { normalPath } from "./globs.ts";
import { orderGraph } from "./graph.ts";
import { describeInnerFleet } from "./inner-fleets.ts";
import { moduleVersions } from "./inputs/requirements.ts";
import { InputSource, RecordingReader } from "./inputs/source.ts";
import { declaredAt } from "./settings/deployments.ts";
import { loadSettings, parseSettings, SETTINGS_FILE, settingLocator } from "./settings/load.ts";
import type { Settings } from "./settings/schema.ts";
import { findUnmatched } from "./settings/unmatched.ts";
import type { Dependency, Fleet, Stack } from "./stack.ts";
import { stackId } from "./stack-id.ts";
import { sharedStateErrors, stateOwners, withStatesRead } from "./state/owners.ts";
import { queueWarnings, withRunQueue } from "./terragrunt/run-queue.ts";
import { GeneratedUnits } from "./terragrunt/stacks/generated-units.ts";
import { inTerramateOrder } from "./terramate/link.ts";
import { withWaveErrors } from "./wave-errors.ts";

/** Gives the file and line of a key in the settings. */
type Locate = ReturnType<typeof settingLocator>;

export interface LoadOptions {
  env: NodeJS.ProcessEnv;
  /** In place of the tree's own. */
  settings?: Settings;
}

/** Reads a fleet. Only settings that are not valid make it throw: any other fault is an error on the stacks it touches. */
export function loadFleet(tree: Tree, { env, settings: given }: LoadOptions): Fleet {
  const settings = given ?? loadSettings(tree);
  const discovery = discover(tree, settings, env);
  const locate = lazyLocator(given ? undefined : tree);
  const ordered = inTerramateOrder(withRunQueue(discovery), discovery);
  const linked = inOrder({ ...discovery, stacks: ordered.stacks }, locate);
  const stacks = withWaveErrors(linked, settings.rollout.waves, (wave) => locate(["rollout", "waves", wave]));
  const paths = stacks.map(({ path }) => path);
  const named = new Set([...paths, ...discovery.excluded]);
  const strays = findUnmatched(tree, settings, named).map((one) => ({
    ...one,
    message: `${locate(one.key)}: ${one.message}`,
  }));
  const unmatched = strays.filter(({ restricts }) => restricts.length > 0);
  const inner = [...discovery.innerFleets];
  const warnings = [
    ...discovery.warnings,
    ...queueWarnings(ordered.stacks, discovery),
    ...ordered.warnings,
    ...strays.map(({ message }) => message),
    ...inner.flatMap(([root, inside]) => (inside.length > 0 ? [describeInnerFleet(root, inside)] : [])),
  ];
  return {
    settings,
    stacks,
    warnings,
    scopes: wideScopes(tree, discovery, stacks),
    ...(unmatched.length > 0 && { unmatched }),
    ...(discovery.backendModules.length > 0 && { backendModules: discovery.backendModules }),
    ...(Object.keys(discovery.remoteCopies).length > 0 && { remoteCopies: discovery.remoteCopies }),
    ...(inner.length > 0 && { innerFleets: inner.map(([root]) => root) }),
  };
}

/** Reads one root module or unit, whether or not it declares a backend. Its dependencies are left out. */
export function loadStack(
  tree: Tree,
  path: string,
  options: LoadOptions & { varFiles?: string[]; deployment?: string | undefined },
): Stack {
  const { env, settings = parseSettings(""), varFiles = [], deployment } = options;
  const place = { directory: normalPath(path), deployment };
  const declared = declaredAt(tree, settings, place);
  declared.settings.varFiles = [...declared.settings.varFiles, ...varFiles];
  const examined = examine(new RecordingReader(new InputSource(tree, env)), place.directory, declared, settings.engine);
  return toStack({ ...place, path: stackId(place), declared, examined, faults: [] }, [], []);
}

/** A stack's fingerprint as its files are now. `tree` is the one that `fleet` was read from. */
export function refingerprint(
  tree: Tree,
  fleet: Fleet,
  { directory, deployment, generation }: Stack,
  env: NodeJS.ProcessEnv,
): string {
  const { settings } = fleet;
  const source = new InputSource(tree.reread(), env);
  const place = { directory, deployment };
  const stack = { ...place, path: stackId(place), declared: declaredAt(source.tree, settings, place), faults: [] };
  const generated = generation
    ? GeneratedUnits.around(source, settings, directory)
    : new GeneratedUnits(source, settings, []);
  return examineStack(source, settings, stack, generated).fingerprint;
}

/** The stacks with their dependencies, each after all of them. */
function inOrder(discovery: Discovery, locate: Locate): Stack[] {
  const neighbours = neighboursIn(discovery);
  const owners = stateOwners(discovery.stacks);
  const all = new Map(discovery.stacks.map((found) => [found.path, { found, ...link(found, neighbours) }]));
  const declared = new Map([...all].map(([path, { dependencies }]) => [path, dependencies]));
  const upstream = withStatesRead(declared, discovery.stacks, owners);
  const graph = new Map([...upstream].map(([path, dependencies]) => [path, dependencies.map((one) => one.path)]));
  const { order, cycles, acyclic } = orderGraph(graph);
  return order.flatMap((path) => {
    const entry = all.get(path);
    if (entry === undefined) return [];
    const { found, outsideUpstreams } = entry;
    const cycle = cycles.get(path);
    const errors = [
      ...found.faults.map(({ key, message }) => `${locate(key)}: ${message}`),
      ...sharedStateErrors(found, owners),
      ...entry.errors,
      ...(cycle ? [`dependency cycle: ${cycle.join(" -> ")}`] : []),
    ];
    const dependencies = (upstream.get(path) ?? []).filter((one) => !cycle || acyclic.get(path)?.includes(one.path));
    return [{ ...toStack(found, dependencies, errors), ...(outsideUpstreams.length > 0 && { outsideUpstreams }) }];
  });
}

function toStack(found: Discovered, dependencies: Dependency[], more: string[]): Stack {
  const { path, directory, deployment, declared, examined } = found;
  const { kind, fingerprint, initFingerprint, lockFile, downloadsModules, terragruntFiles, inputs, widenings } =
    examined;
  const settings = examined.exclusion ? { ...declared.settings, apply: "manual" as const } : declared.settings;
  const errors = [...examined.errors, ...more];
  const remoteModules = moduleVersions(examined.requirements);
  const stack: Stack = {
    path,
    directory,
    ...(deployment !== undefined && { deployment, writesInPlace: examined.writesInPlace }),
    ...(examined.state !== undefined && { state: examined.state }),
    ...(examined.localBackend && { localBackend: examined.localBackend }),
    kind,
    dependencies,
    settings,
    fingerprint,
    initFingerprint,
    lockFile,
    downloadsModules,
    terragruntFiles,
    ...(examined.exclusion && { leftOut: true }),
    ...(examined.versions && { versions: examined.versions }),
    ...(remoteModules && { remoteModules }),
    ...(found.generation && { generation: found.generation }),
    inputs,
    widenings,
    ...(examined.absentSubmodules.length > 0 && { absentSubmodules: examined.absentSubmodules }),
  };
  return errors.length > 0 ? { ...stack, error: errors.join("\n") } : stack;
}

/** Settings that stand in for the tree's own have no lines in it. */
function lazyLocator(tree: Tree | undefined): Locate {
  let locate: Locate | undefined;
  return (key) => {
    locate ??= tree ? settingLocator(tree) : () => SETTINGS_FILE;
    return locate(key);
  };
}

function wideScopes(tree: Tree, { source }: Discovery, stacks: Stack[]): NonNullable<Fleet["scopes"]> {
  const scopes: NonNullable<Fleet["scopes"]> = {};
  for (const { inputs } of stacks) {
    for (const { kind, hash } of inputs) {
      const members = kind === "glob" && !(hash in scopes) ? source.scopes.get(hash) : undefined;
      if (members) scopes[hash] = Object.fromEntries([...members.files].map(([path, id]) => [nameIn(tree, path), id]));
    }
  }
  return scopes;
}
