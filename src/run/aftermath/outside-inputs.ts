/** Records what a run has read from beyond git, as versions that a probe can ask for again. */
import { join, resolve } from "node:path";
import { isObject } from "../../base/json.ts";
import { shorten } from "../../base/words.ts";
import type { Plan } from "../../engine/formats/plan.ts";
import { instancesInState, type State } from "../../engine/formats/state.ts";
import { recordedBackend } from "../../engine/formats/state-files.ts";
import { installedModules } from "../../engine/installed-modules.ts";
import { workingDirectoryOf } from "../../engine/terragrunt/working-copy.ts";
import { ABSENT, type OutsideInput, type OutsideRecord } from "../../ledger/outside-inputs.ts";
import type { Applied } from "../../ledger/records.ts";
import { versionOfState } from "../../outside/adapters/state-text.ts";
import { canProbe, Prober, type Sighting } from "../../outside/prober.ts";
import { kubernetesReads } from "../../outside/reads/kubernetes.ts";
import { moduleReads } from "../../outside/reads/modules.ts";
import type { Read, Scene } from "../../outside/reads/read.ts";
import { type Backend, otherStateRead, ownStateRead, remoteStateReads } from "../../outside/reads/states.ts";
import { vaultReads } from "../../outside/reads/vault.ts";
import { accessFor } from "../../outside/recipe.ts";
import { afterRun, keyOf } from "../../outside/sightings.ts";
import type { Clusters } from "../../provider/clusters.ts";
import { allModules, type Module } from "../../provider/configuration.ts";
import type { Run } from "../context.ts";
import { echoesAfter, rewrites, rewritesAfter } from "../feedback-loops.ts";
import { planSiteOf, unitVariablesOf } from "../plan-site.ts";
import { References } from "../rounds/references.ts";
import { outputHash } from "../secrets/remembered.ts";
import { planOnlyInputs } from "./plan-only-inputs.ts";
import { writeOnlyAfter } from "./write-only.ts";

const MOST_INPUTS = 500;
const MOST_NOTES = 10;
const LONGEST_NOTE = 300;

type Probed = Extract<Read, { name: string }>;

/** `state` is the one that the run has left. */
export async function outsideInputsOf(
  run: Run,
  given: Omit<Scene, "modules">,
  plan: Plan,
  state: State,
): Promise<OutsideRecord> {
  const { clusters } = given;
  const places = run.engineEnvironment.places();
  let modules: Module[] | undefined;
  const scene: Scene = { ...given, modules: () => (modules ??= allModules(clusters.root, installedModules(places))) };
  const site = { root: run.root, working: places.working, env: planSiteOf(run).env };
  const upstream = await upstreamOf(run);
  const modulesInGit = await moduleReads(places, run.env);
  const reads = [
    await ownState(run, state),
    ...vaultReads(scene),
    ...(await kubernetesReads(scene)),
    ...remoteStateReads(scene, site, (outputs) =>
      [...upstream.values()].some((applied) => areOutputsOf(applied, outputs)),
    ),
    ...(await unitReads(run, upstream)),
    ...modulesInGit.filter(({ isRelease }) => !isRelease),
    ...run.sources,
  ];
  const outside = {
    ...(await recordOf(run, reads, state, clusters)),
    planOnly: notesOf(run, planOnlyInputs(run, scene, modulesInGit)),
    rewrites: rewritesAfter(run.record.applied, run.request, plan),
    echoes: echoesAfter(run.record.applied, run.request, plan),
  };
  const readers = reads.flatMap((read) => ("source" in read && read.by ? { name: read.name, by: read.by } : []));
  if (readers.length === 0) return outside;
  // This reads the downloaded modules, whose locals and dynamic blocks no plan has.
  scene.modules();
  const writeOnly = writeOnlyAfter(run.record.applied?.outside?.writeOnly, {
    references: new References(plan, clusters.root),
    changes: plan.resource_changes ?? [],
    resources: instancesInState(state),
    readers,
    inputs: outside.inputs,
  });
  return { ...outside, writeOnly };
}

/** For an apply whose plan is gone. What the run before it read is no newer than what it did, so that stands. */
export async function withOwnState(run: Run, state: State): Promise<OutsideRecord> {
  const own = await recordOf(run, [await ownState(run, state)], state);
  const earlier = run.record.applied?.outside;
  return { ...earlier, inputs: [...own.inputs, ...(earlier?.inputs.filter((input) => !input.own) ?? [])] };
}

/** A local state that only hooks put in place, as by decrypting it, is there for the engine alone. */
async function ownState(run: Run, state: State): Promise<Read> {
  const { request, record, root, engineEnvironment } = run;
  const { working, data } = engineEnvironment.places();
  const backend = await backendIn(run, data);
  const earlier = record.applied?.outside?.inputs.find(({ own }) => own);
  const wasAway = earlier?.source.kind === "engine-state" || earlier?.seen === ABSENT;
  const lent = backend.type === "local" && request.stack.settings.hooks.before.length > 0 && wasAway;
  return ownStateRead(lent ? undefined : backend, state, { root, working, env: planSiteOf(run).env });
}

async function recordOf(run: Run, reads: Read[], state: State, clusters?: Clusters): Promise<OutsideRecord> {
  const { record, root, signal, log } = run;
  const isSecret = (text: string): boolean => log.secrets.maskCertain(text) !== text;
  const places = {
    root,
    env: run.env,
    variables: unitVariablesOf(run),
    directory: run.engineEnvironment.places().working,
    isSecret,
    files: filesOf(run, clusters),
  };
  const environment = async (): Promise<NodeJS.ProcessEnv> => run.env;
  const unprobed = reads.flatMap((read) => ("unprobed" in read ? read.unprobed : []));
  const distinct = new Map<string, Probed & Pick<OutsideInput, "access">>();
  for (const read of reads.filter((one): one is Probed => "source" in one)) {
    const named = { ...read, access: accessFor(read.given, places) };
    if (isSecret(JSON.stringify(read.source))) unprobed.push(`${read.name}: its name is itself a secret`);
    else if (!distinct.has(keyOf(named))) distinct.set(keyOf(named), named);
  }
  if (distinct.size > MOST_INPUTS)
    unprobed.push(`all but ${MOST_INPUTS} of its ${distinct.size} outside inputs: no more are kept`);

  const earlier = new Map(record.applied?.outside?.inputs.map((input) => [JSON.stringify(input.source), input]));
  const kept = [...distinct.values()].slice(0, MOST_INPUTS);
  const probes = kept.filter(({ source }) => canProbe(source)).map((read) => ({ ...read, environment }));
  const inputs: OutsideInput[] = [];
  const gaps: string[] = [];
  const wasUnsure = [...earlier.values()].some(({ unsureRuns }) => unsureRuns);
  const others = wasUnsure ? [...(await run.ledger.stacks()).values()] : [];
  const prober = new Prober(root, signal);
  try {
    const sightings = await prober.probe(probes);
    for (const [at, probe] of probes.entries()) {
      const { name, source, access, own, saw, optional } = probe;
      const sighting = sightings[at] as Sighting;
      const mayConfirm = "version" in sighting && (saw !== undefined || optional);
      const confirmed = mayConfirm ? await prober.confirms(probe, saw) : undefined;
      const found = afterRun({
        input: { name, source, access, own },
        sighting,
        confirmed,
        earlier: earlier.get(JSON.stringify(source)),
        fresh: !record.lastAttempt,
        hasWriter: others.some((other) => other.path !== record.path && rewrites(other, probe, 1)),
      });
      const isRead = "read" in found && found.read !== undefined;
      if (optional && !(own ? confirmed : isRead)) continue;
      if ("source" in found) inputs.push({ ...found, unchecked: found.unchecked && log.secrets.mask(found.unchecked) });
      else (found.gaps ? gaps : unprobed).push(...(found.gaps ?? found.unprobed ?? []));
    }
  } finally {
    await prober.close();
  }

  // Where no probe has read the state, the engine has to.
  const own = kept.find((read) => read.own);
  if (own && !inputs.some((input) => input.own))
    inputs.unshift({
      name: own.name,
      source: { kind: "engine-state" },
      access: { arguments: {} },
      own: true,
      read: versionOfState(state),
    });
  return { inputs, unprobed: notesOf(run, unprobed), gaps: notesOf(run, gaps) };
}

function notesOf({ log }: Run, all: string[]): string[] | undefined {
  const notes = [...new Set(all)].slice(0, MOST_NOTES).map((note) => shorten(log.secrets.mask(note), LONGEST_NOTE));
  return notes.length > 0 ? notes : undefined;
}

/** The engine's own record of its backend comes last, since only this machine has it. */
function filesOf({ root, request, engineEnvironment }: Run, clusters: Clusters | undefined): string[] {
  const inputs = request.stack.inputs.filter(({ kind }) => kind === "hcl" || kind === "data");
  return [
    ...inputs.map(({ name }) => resolve(root, name)),
    ...(clusters?.filesRead ?? []),
    join(engineEnvironment.places().data, "terraform.tfstate"),
  ];
}

async function backendIn({ engineEnvironment: { env } }: Run, data: string): Promise<Backend> {
  const { workspace, ...backend } = await recordedBackend(data);
  return { ...backend, workspace: env.TF_WORKSPACE || workspace };
}

/** By path, the dependencies whose outputs it reads, as they were last applied. */
async function upstreamOf({ request, ledger }: Run): Promise<Map<string, Applied | undefined>> {
  const read = request.stack.dependencies.filter(({ consumes }) => consumes.length > 0);
  return new Map(await Promise.all(read.map(async ({ path }) => [path, (await ledger.stack(path)).applied] as const)));
}

function areOutputsOf(applied: Applied | undefined, outputs: unknown): boolean {
  if (!applied || !isObject(outputs)) return false;
  const names = Object.keys(applied.outputs);
  const plain = Object.entries(applied.plainOutputs ?? {});
  return (
    names.length > 0 &&
    names.every((name) => name in outputs) &&
    plain.every(([name, hash]) => outputHash(outputs[name]) === hash)
  );
}

/** The units whose outputs Terragrunt reads, and which this ledger has never applied. */
async function unitReads(run: Run, upstream: Map<string, Applied | undefined>): Promise<Read[]> {
  const { request, root, engineEnvironment } = run;
  const { kind, outsideUpstreams = [] } = request.stack;
  if (kind !== "terragrunt") return [];
  const reads: Read[] = [];
  for (const path of [...outsideUpstreams, ...[...upstream].flatMap(([path, applied]) => (applied ? [] : path))]) {
    const working = workingDirectoryOf(resolve(root, path));
    const backend = await backendIn(run, join(working, ".terraform"));
    reads.push(otherStateRead(`the state of ${path}`, backend, { root, working, env: engineEnvironment.env }));
  }
  return reads;
}
