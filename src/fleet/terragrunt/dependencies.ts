import { basename, dirname, resolve } from "node:path";
import { follow } from "../../git/tree.ts";
import { alternatives, booleanOf, elementsOf, is, itemsOf, unknownFrom, type Value } from "../../hcl/value.ts";
import { blocksOf, referenceOf, walkBody } from "../../hcl/walk.ts";
import { UNIT_FILES } from "../inputs/file-names.ts";
import type { Reading } from "../inputs/reads.ts";
import type { Dependency } from "../stack.ts";
import { type Merged, mergedBlocks } from "./blocks.ts";
import { allIncludes, type Config, layersOf, valueIn } from "./config.ts";

/** A dependency as a unit declares it, before anyone has checked that it is a stack. */
export interface Edge extends Dependency {
  at: string;
  /** Why its path is not known, if it is not. */
  unresolved?: string;
}

/** The names that follow `outputs` in a reference. Without any, it reads them all. */
type Reference = string[];

/** `read` are the files that the unit reads with `read_terragrunt_config`, which fetches their dependencies too. */
export function edgesOf(unit: Config, read: Config[]): Edge[] {
  const files = [unit, ...allIncludes(unit)];
  const indirect = [...files, ...read].some(reachesIntoConfig);
  const ordered = layersOf(unit).flatMap(({ config }) =>
    blocksOf(config.outline.body, "dependencies").flatMap((block) => {
      const paths = alternatives(valueIn(config.scope, block.body, "paths") ?? null).flatMap(
        (option) => elementsOf(option)?.map(([, path]) => path) ?? [option],
      );
      return paths.flatMap((path) => edgesTo(config.reading(block.start), path, { consumes: [], mocks: "never" }));
    }),
  );
  const unmerged = allIncludes(unit).filter((file) => !layersOf(unit).some(({ config }) => config === file));
  const declared = [unit, ...unmerged, ...read].flatMap((config) => {
    const users = config === unit ? files : [config, ...allIncludes(config)];
    const edges = mergedBlocks(config, "dependency").flatMap((block) =>
      blockEdges(block, indirect ? [[]] : referencesIn(users, block.label)),
    );
    // Terragrunt orders units by their own blocks only, so another file's matter only for the outputs they bring.
    return config === unit ? edges : edges.filter(({ consumes, mocks }) => consumes.length > 0 || mocks !== "never");
  });
  return [...ordered, ...declared];
}

function blockEdges(block: Merged, references: Reference[]): Edge[] {
  const { label, attributes, reading } = block;
  const names = references.map(([name]) => name);
  const used = names.every((name) => name !== undefined) ? [...new Set(names)].sort() : "all";
  const commands = itemsOf(attributes.get("mock_outputs_allowed_terraform_commands"));
  const allows = (name: string): boolean =>
    !commands?.length || commands.some((command) => command === name || typeof command !== "string");
  const mocked = (attributes.get("mock_outputs") ?? null) !== null && allows("plan") && used.length > 0;
  if (booleanOf(attributes.get("enabled")) === false) {
    if (mocked)
      reading.collector.errors.add(`${reading.at}: dependency "${label}" is disabled, so it gives only mocks`);
    return [];
  }
  const skipped = booleanOf(attributes.get("skip_outputs")) === true;
  if (mocked && skipped && !allows("apply")) {
    const why = "has skip_outputs, so every plan would rest on mock_outputs that are not allowed for apply";
    reading.collector.errors.add(`${reading.at}: dependency "${label}" ${why}`);
  }
  const mocks = !mocked ? "never" : skipped ? "always" : "when-missing";
  const merged = mocks === "when-missing" ? mergedMocks(block, references) : [];
  const use = { consumes: skipped ? [] : used, mocks, ...(merged.length > 0 && { merged }) } as const;
  return edgesTo(reading, attributes.get("config_path") ?? null, use);
}

/** A shallow merge adds the outputs that the state lacks. A deep one also adds keys to the maps that it has. */
function mergedMocks({ label, attributes, reading }: Merged, references: Reference[]): string[][] {
  const older = booleanOf(attributes.get("mock_outputs_merge_with_state") ?? false) === false ? "no_merge" : "shallow";
  const strategy = attributes.get("mock_outputs_merge_strategy_with_state") ?? older;
  if (strategy === "no_merge") return [];
  const keysIn = (mock: Value): string[][] =>
    alternatives(mock)
      .flatMap((option) => (is(option, "object") ? [...option.entries] : []))
      .flatMap(([key, inner]) => {
        const below = strategy === "shallow" ? [] : keysIn(inner);
        return below.length > 0 ? below.map((keys) => [key, ...keys]) : [[key]];
      });
  const mock = attributes.get("mock_outputs") ?? null;
  const isKnown = alternatives(mock).every((option) => option === null || is(option, "object"));
  if (!isKnown && references.some(({ length }) => length === 0)) {
    const why = "are not known, so they cannot be told from real ones; name each output that the unit reads";
    reading.collector.errors.add(`${reading.at}: the mock_outputs of dependency "${label}" ${why}`);
  }
  const overlap = (a: string[], b: string[]): boolean => a.slice(0, b.length).every((key, at) => key === b[at]);
  return keysIn(mock).filter((keys) => references.some((reference) => overlap(keys, reference)));
}

function edgesTo({ collector, bases, at }: Reading, path: Value, use: Omit<Dependency, "path">): Edge[] {
  return alternatives(path).flatMap((option): Edge[] => {
    if (option === null) return [];
    if (typeof option !== "string") {
      return [{ ...use, path: "", at, unresolved: unknownFrom([option], "it is not a string").reason }];
    }
    const named = resolve(bases[0] ?? "", option);
    const directory = UNIT_FILES.includes(basename(named)) ? dirname(named) : named;
    return [{ ...use, path: collector.name(follow(collector.tree, directory).path), at }];
  });
}

function referencesIn(files: Config[], label: string): Reference[] {
  const references: Reference[] = [];
  for (const { outline } of files) {
    const counted = new Set<unknown>();
    walkBody(outline.body, (node) => {
      const [root, name, part, ...rest] = referenceOf(node) ?? [];
      if (root !== "dependency" || counted.has(node)) return;
      if (node.kind === "traversal") counted.add(node.source);
      if (name !== undefined && name !== label) return;
      references.push(part === "outputs" ? rest : []);
    });
  }
  return references;
}

/** As in `local.common.dependency.db.outputs`, where it is no longer plain which outputs are read. */
function reachesIntoConfig({ outline }: Config): boolean {
  let found = false;
  walkBody(outline.body, (node) => {
    found ||= node.kind === "traversal" && node.steps.some((step) => "name" in step && step.name === "dependency");
  });
  return found;
}
