/** The inputs of a Terragrunt unit. */
import { resolve } from "node:path";
import { childOf } from "../../git/tree.ts";
import type { Block } from "../../hcl/ast.ts";
import {
  alternatives,
  choice,
  elementsOf,
  is,
  itemsOf,
  list,
  memberOf,
  textOf,
  unknown,
  type Value,
} from "../../hcl/value.ts";
import { blocksOf } from "../../hcl/walk.ts";
import { countMentions } from "../inputs/arguments.ts";
import type { InputCollector } from "../inputs/collector.ts";
import { commandText, countCommand, countNamedFiles } from "../inputs/commands.ts";
import { eachPath, type Reading } from "../inputs/reads.ts";
import { remoteModule } from "../inputs/requirements.ts";
import { gatherLockFile, gatherRootModule, plainRoot } from "../inputs/root-module.ts";
import { programScope } from "../inputs/scope.ts";
import { type Assignments, fromArguments, fromText, fromVarFile } from "../inputs/variables.ts";
import type { Stack } from "../stack.ts";
import { gatherUnitBackend } from "../state/unit-backend.ts";
import { mergedAttribute, mergedBlocks } from "./blocks.ts";
import {
  addAutoinclude,
  allIncludes,
  type Config,
  evaluateAll,
  isTemplate,
  layersOf,
  openConfig,
  type Unit,
  valueIn,
} from "./config.ts";
import { type Edge, edgesOf } from "./dependencies.ts";
import { type Exclusion, exclusionOf } from "./exclusion.ts";
import { gatherGenerated } from "./generated.ts";
import { versionsOf } from "./versions.ts";

export interface UnitFacts extends Pick<Stack, "terragruntFiles" | "versions"> {
  edges: Edge[];
  lockFile: boolean;
  /** The files that it includes. */
  includes: string[];
  /** Whether it has anything to run. A file with only shared settings does not, nor does a template for other units. */
  runnable: boolean;
  /** Present if `terragrunt run --all` would, or might, leave it out. */
  exclusion?: Exclusion | undefined;
}

export const REMOTE_SOURCE = /^(?!file:)\w+:|^git@|^[\w-]+(\.[\w-]+)+\//;

export function gatherUnit(collector: InputCollector, directory: string, file: string): UnitFacts {
  const unit: Unit = { collector, directory, read: new Map(), included: new Set() };
  const config = openConfig(unit, childOf(directory, file), "the stack's directory");
  if (typeof config === "string") {
    gatherRootModule(collector, plainRoot(directory));
    return {
      edges: [],
      lockFile: gatherLockFile(collector, [directory]),
      includes: [],
      runnable: true,
    };
  }
  addAutoinclude(unit, config);
  for (const layer of [config, ...allIncludes(config)]) {
    evaluateAll(layer);
    for (const guessed of layer.outline.sources) collector.modules.add(resolve(directory, guessed));
  }
  // Which value reaches the backend or a module's source is not followed, so all that was read so far counts for init.
  for (const hash of collector.hashes()) collector.setup.add(hash);
  const inner = layersOf(config).flatMap((layer) =>
    blocksOf(layer.config.outline.body, "terraform").flatMap(({ body }) =>
      body.blocks.map((block) => ({ block, config: layer.config })),
    ),
  );
  collector.prepared ||= inner.some(({ block }) => block.type === "before_hook");

  const source = sourceOf(config);
  const bases = [...new Set([directory, ...source.directories])];
  const inputs = inputsOf(config);
  const generated = gatherGenerated(collector, config, bases);
  const extra = inner.flatMap(({ block, config: home }) => gatherInner(home, block, bases));
  const files = gatherRootModule(collector, { bases, generated, inputs, extra });
  gatherUnitBackend(collector, config);
  // A wrapper may add variables, or choose the cluster.
  const binary = mergedAttribute(config, "terraform_binary");
  if (binary)
    countNamedFiles(collector, { text: commandText(list([binary.value])), directories: bases, at: binary.at });
  if (source.unseen) gatherUnseen(config, directory, source.unseen);

  const read = [...unit.read.values()].filter((other) => other !== undefined);
  const hasCode =
    source.unseen !== undefined ||
    bases.length > 1 ||
    unit.included.size > 0 ||
    files.some((one) => !generated.includes(one));
  const generatesCode = generated.some(({ outline }) => outline.resources);
  const edges = edgesOf(config, read);
  const configs = [config, ...read].flatMap((one) => [one, ...allIncludes(one)]);
  return {
    edges,
    lockFile: gatherLockFile(collector, bases),
    includes: [...unit.included],
    terragruntFiles: unit.unseenInclude ? undefined : configs.map(({ path }) => collector.name(path)),
    runnable:
      (hasCode || generatesCode || edges.length > 0 || collector.errors.size > 0) && !isTemplate(config, directory),
    exclusion: exclusionOf(config),
    versions: versionsOf(config, unit.unseenInclude === true),
  };
}

/** `unseen` is where a source is named whose code is not in this repository. */
function sourceOf(config: Config): { directories: string[]; unseen?: Reading } {
  const [block] = mergedBlocks(config, "terraform");
  const source = block?.attributes.get("source") ?? null;
  if (block === undefined || source === null) return { directories: [] };
  const { reading } = block;
  const { collector } = reading;
  const result: ReturnType<typeof sourceOf> = { directories: [] };
  for (const option of alternatives(source).filter((one) => one !== null && one !== "")) {
    const text = textOf(option);
    if (typeof text !== "string" || REMOTE_SOURCE.test(text)) {
      result.unseen = reading;
      const known = typeof text === "string" ? text : (text.pieces[0] ?? "");
      if (REMOTE_SOURCE.test(known)) collector.require(remoteModule(known));
      if (typeof text === "string" || REMOTE_SOURCE.test(text.pieces[0] ?? "")) continue;
      eachPath(reading, { ...text, pieces: [...text.pieces, ""] }, () => null);
      continue;
    }
    const local = resolve(reading.bases[0] ?? "", text.replace(/^file:(:|\/\/)|\?.*/g, ""));
    const found = collector.reach(local, `terraform.source at ${reading.at}`);
    collector.needs([found]);
    const { path, entry } = found;
    if (entry?.type === "directory") {
      result.directories.push(path);
      collector.modules.add(path);
    } else if (entry !== undefined) {
      collector.data(path, `terraform.source at ${reading.at}`);
      result.unseen = reading;
    } else {
      collector.errors.add(`${reading.at}: terraform.source, ${collector.name(local)}, does not exist`);
    }
  }
  return result;
}

/** Code that cannot be seen may declare any variable, and read any file that is copied to it or named in an input. */
function gatherUnseen(config: Config, directory: string, reading: Reading): void {
  const { collector } = reading;
  collector.widen(programScope(directory), reading.at, "the module is not in this repository, and may read any file");
  for (const name of collector.reader.variables()) collector.variable(name, `terraform.source at ${reading.at}`);
  for (const { config: layer } of layersOf(config)) {
    const inputs = layer.outline.body.attributes.find(({ name }) => name === "inputs");
    if (inputs) countMentions(layer.reading(inputs.start), valueIn(layer.scope, layer.outline.body, "inputs") ?? null);
  }
}

function inputsOf(config: Config): Assignments {
  const layers = layersOf(config);
  const deep = layers.some((layer) => layer.deep);
  return (name, declaration) => {
    let value: Value | undefined;
    for (const { config: layer } of layers) {
      const options = alternatives(valueIn(layer.scope, layer.outline.body, "inputs") ?? null).map((inputs) => {
        if (inputs === null || (is(inputs, "object") && !inputs.entries.has(name))) return value;
        const given = memberOf(inputs, name);
        const merges = deep && value !== undefined && elementsOf(given) !== undefined;
        return merges ? unknown(`the input ${name} is merged from several files`) : given;
      });
      const set = options.filter((option) => option !== undefined);
      if (set.length > 0) value = set.length < options.length ? unknown(`the input ${name} may be unset`) : choice(set);
    }
    // Terragrunt leaves a null input out, and hands over the others as text.
    if (value === null) return undefined;
    return typeof value === "string" ? fromText(value, declaration) : value;
  };
}

/** A hook or `extra_arguments` block. */
function gatherInner(config: Config, block: Block, bases: string[]): Assignments[] {
  const reading = { ...config.reading(block.start), bases };
  const get = (name: string): Value => valueIn(config.scope, block.body, name) ?? null;
  const items = (name: string): Value[] =>
    alternatives(get(name)).flatMap((value) => (value === null ? [] : (itemsOf(value) ?? [value])));
  if (block.type === "before_hook") {
    const directories: string[] = [];
    eachPath(reading, get("working_dir") ?? ".", (candidates) => directories.push(...candidates));
    const text = commandText(get("execute")).replace(/^(\S*\/)?(ba)?sh -c /, "");
    countCommand(reading.collector, { text, directories, at: reading.at }, bases);
  }
  if (block.type !== "extra_arguments") return [];
  const environment = get("env_vars");
  return [
    ...items("required_var_files").map((path) => fromVarFile(reading, path, true)),
    ...items("optional_var_files").map((path) => fromVarFile(reading, path, false)),
    ...fromArguments(reading, items("arguments").flatMap(alternatives).map(commandText)),
    (name, declaration) => {
      const key = `TF_VAR_${name}`;
      const unset = environment === null || (is(environment, "object") && !environment.entries.has(key));
      return unset ? undefined : fromText(memberOf(environment, key), declaration);
    },
  ];
}
