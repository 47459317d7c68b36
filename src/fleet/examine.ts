/** Works out one directory as a stack: its inputs, and the fingerprints made from them. */
import { resolve } from "node:path";
import { digest, sha256 } from "../base/digest.ts";
import { hintOf } from "../base/errors.ts";
import { childOf, follow } from "../git/tree.ts";
import { isGlob, normalPath, splitGlob } from "./globs.ts";
import { InputCollector, type ModuleObserver } from "./inputs/collector.ts";
import { countNamedFiles } from "./inputs/commands.ts";
import { UNIT_FILES } from "./inputs/file-names.ts";
import { ignoredBy } from "./inputs/ignored.ts";
import type { Requirement } from "./inputs/requirements.ts";
import { gatherLockFile, gatherRootModule, plainRoot } from "./inputs/root-module.ts";
import type { RecordingReader } from "./inputs/source.ts";
import { unlessUnreadable } from "./inputs/unreadable.ts";
import type { Declared } from "./settings/for-stack.ts";
import { SETTINGS_FILE } from "./settings/load.ts";
import type { Input, Stack } from "./stack.ts";
import { addressesOf, type StateAddresses } from "./state/references.ts";
import { gatherUnit, type UnitFacts } from "./terragrunt/unit.ts";

/** Plain JSON, with names and versions but no value from any file or variable in it, so that it can be cached. */
export interface Examined
  extends UnitFacts,
    StateAddresses,
    Pick<Stack, "kind" | "fingerprint" | "initFingerprint" | "downloadsModules" | "inputs" | "widenings"> {
  errors: string[];
  /** The absolute directories of the modules that it uses. */
  modules: string[];
  requirements: Requirement[];
  absentSubmodules: string[];
  remoteState: boolean;
  writesInPlace: boolean;
  /** False if a file could not be read, which may not happen next time. */
  repeatable: boolean;
}

/** The settings that can change a plan. `undefined` if all are at their defaults. */
export function planSettings({ settings }: Declared, engine: string | undefined): object | undefined {
  const { env, envFrom, varFiles, backendConfig, workspace, engineVersion } = settings;
  const all = { engine: settings.engine ?? engine, env, envFrom, varFiles, backendConfig, workspace, engineVersion };
  const set = Object.entries({ ...all, before: settings.hooks.before }).filter(
    ([, value]) => value !== undefined && Object.keys(value).length > 0,
  );
  return set.length > 0 ? Object.fromEntries(set) : undefined;
}

export function examine(
  reader: RecordingReader,
  path: string,
  declared: Declared,
  engine: string | undefined,
  observe?: ModuleObserver,
): Examined {
  const collector = new InputCollector(reader, declared.settings);
  collector.observe = observe;
  const { tree } = collector;
  let kind: Stack["kind"] = "terraform";
  let facts: UnitFacts = { edges: [], lockFile: false, includes: [], runnable: true };
  let found: Pick<Stack, "inputs" | "widenings"> = { inputs: [], widenings: [] };
  let addresses: StateAddresses = { statesRead: [] };
  let repeatable = true;
  /** A file that cannot be read is this stack's error, and does not stop the others. */
  const attempt = (step: () => void): void =>
    unlessUnreadable(step, (error) => {
      const hint = hintOf(error);
      collector.errors.add(hint ? `${error.message}. ${hint}` : error.message);
      repeatable = false;
    });
  attempt(() => {
    const directory = follow(tree, resolve(tree.root, path)).path;
    const unit = UNIT_FILES.find((name) => tree.entry(childOf(directory, name)));
    collector.ignored = ignoredBy(declared.ignoreInputs, [...new Set([tree.root, directory])]);
    collector.notGuessed = (declared.siblingFiles ?? []).map((file) => ({ path: resolve(directory, file) }));
    gatherDeclared(collector, directory, declared, engine);
    if (unit) {
      kind = "terragrunt";
      facts = gatherUnit(collector, directory, unit);
    } else {
      gatherRootModule(collector, plainRoot(directory));
      facts.lockFile = gatherLockFile(collector, [directory]);
    }
    addresses = addressesOf(collector, directory, unit ? undefined : directory);
  });
  attempt(() => {
    found = collector.finish();
  });
  const fingerprint = fingerprintOf(found.inputs);
  return {
    ...facts,
    ...found,
    ...addresses,
    kind,
    fingerprint,
    initFingerprint: collector.variableSetup ? fingerprint : sha256([...collector.setup].sort().join("\n")),
    errors: [...collector.errors],
    modules: [...collector.modules],
    requirements: [...collector.requirements.values()],
    absentSubmodules: [...collector.absentSubmodules].sort(),
    remoteState: collector.remoteState,
    writesInPlace: collector.writesInPlace || declared.settings.hooks.before.length > 0,
    downloadsModules: collector.downloadsModules,
    repeatable,
  };
}

/** Adds the inputs that it does not have under those names already. */
export function withInputs(examined: Examined, more: Input[]): Examined {
  const names = new Set(examined.inputs.map(({ name }) => name));
  const inputs = [...examined.inputs, ...more.filter(({ name }) => !names.has(name) && names.add(name))];
  return { ...examined, inputs, fingerprint: fingerprintOf(inputs) };
}

/** A file outside the repository has another name on each machine, so only its content counts. */
function fingerprintOf(inputs: Input[]): string {
  return sha256(inputs.map(({ name, hash }) => `${name.startsWith("/") ? "" : name}\0${hash}\0`).join(""));
}

function gatherDeclared(
  collector: InputCollector,
  directory: string,
  declared: Declared,
  engine: string | undefined,
): void {
  const { settings } = declared;
  const relevant = planSettings(declared, engine);
  if (relevant) {
    const hash = digest(relevant);
    collector.other({ name: SETTINGS_FILE, kind: "settings", hash, via: "its settings" });
    collector.setup.add(hash);
  }
  const workspace = settings.workspace === undefined && collector.variable("TF_WORKSPACE", "the workspace");
  if (typeof workspace === "string") collector.setup.add(workspace);
  collector.variable("TF_ENCRYPTION", "the state's key");
  for (const file of settings.backendConfig.filter((value) => !value.includes("="))) {
    const outline = collector.hcl(resolve(directory, file), "whole", `backendConfig in ${SETTINGS_FILE}`);
    if (typeof outline === "string") collector.variableSetup = true;
    else collector.setup.add(outline.hash);
  }
  // People write these paths from the fleet's root or from the stack, and a wrong guess would miss a change.
  const directories = [...new Set([collector.tree.root, directory])];
  for (const text of [...settings.hooks.before, ...Object.values(settings.envFrom)]) {
    countNamedFiles(collector, { text, directories, at: SETTINGS_FILE });
  }
  for (const base of directories) {
    for (const pattern of declared.inputs) gatherGlob(collector, base, normalPath(pattern));
  }
}

function gatherGlob(collector: InputCollector, base: string, pattern: string): void {
  const via = `inputs in ${SETTINGS_FILE}`;
  const { path, entry } = follow(collector.tree, resolve(base, pattern));
  if (entry?.type === "file") collector.data(resolve(base, pattern), via);
  else if (entry !== undefined) collector.cover({ directory: path, glob: "**", counts: "bytes", untracked: true }, via);
  else if (isGlob(pattern)) collector.cover({ ...splitGlob(base, pattern), counts: "bytes", untracked: true }, via);
}
