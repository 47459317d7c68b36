/** A module's files, merged as the engine merges them. */
import { childOf } from "../../git/tree.ts";
import type { Attribute, Block, Expression } from "../../hcl/ast.ts";
import { isModuleFile, isOverrideFile } from "../../hcl/module-files.ts";
import type { InputCollector } from "./collector.ts";
import type { Outline } from "./outline.ts";
import { requiredProviders } from "./requirements.ts";

export interface ModuleFile {
  /** Its name in the directory. */
  name: string;
  /** As messages name it. */
  shown: string;
  outline: Outline;
}

/** There are several where a `.tofu` file hides a `.tf` file from only one of the engines. */
type Definitions<Item> = Map<string, { item: Item; file: ModuleFile }[]>;

export interface Module {
  files: ModuleFile[];
  locals: Definitions<Expression>;
  variables: Definitions<Block>;
  calls: Definitions<Block>;
  outputs: Definitions<Block>;
  /** The `backend` or `cloud` block, under the empty name. */
  backends: Definitions<Block>;
  /** The arguments that name a file to be written, each with its reference, such as `local_file.key.filename`. */
  products: { name: string; expression: Expression; file: ModuleFile }[];
}

/** Counts and reads the module files among `names`. */
export function gatherModuleFiles(
  collector: InputCollector,
  directory: string,
  names: string[],
  via: string,
): ModuleFile[] {
  return names.filter(isModuleFile).flatMap((name) => {
    const path = childOf(directory, name);
    if (collector.tree.entry(path)?.type === "directory") return [];
    const outline = collector.code(path, "module", via);
    return typeof outline === "string" ? [] : [{ name, shown: collector.name(path), outline }];
  });
}

export function mergeModule(collector: InputCollector, files: ModuleFile[]): Module {
  const module: Module = {
    files,
    locals: new Map(),
    variables: new Map(),
    calls: new Map(),
    outputs: new Map(),
    backends: new Map(),
    products: [],
  };
  const blocks: Record<string, Definitions<Block>> = {
    variable: module.variables,
    module: module.calls,
    output: module.outputs,
  };
  const overrides = files.filter(({ name }) => isOverrideFile(name));
  for (const file of [...files.filter((one) => !overrides.includes(one)), ...overrides]) {
    const { outline } = file;
    const overriding = overrides.includes(file);
    for (const fact of outline.setup) collector.setup.add(fact);
    collector.variableSetup ||= outline.variableSetup;
    collector.remoteState ||= outline.remoteState;
    for (const { use, expression } of outline.sites) {
      if (use.kind === "product") module.products.push({ name: `${use.address}.${use.attribute}`, expression, file });
    }
    for (const block of outline.backends)
      define(module.backends, "", block, file, overriding ? () => block : undefined);
    for (const block of outline.body.blocks) {
      const definitions = blocks[block.type];
      if (definitions) define(definitions, block.labels[0] ?? "", block, file, overriding ? overrideBlock : undefined);
      for (const { name, value } of definitions ? [] : block.body.attributes) {
        define(module.locals, name, value, file, overriding ? () => value : undefined);
      }
    }
  }
  for (const provider of requiredProviders(files.flatMap(({ outline }) => outline.providers)))
    collector.require(provider);
  return module;
}

function define<Item>(
  definitions: Definitions<Item>,
  name: string,
  item: Item,
  file: ModuleFile,
  override: ((earlier: Item, later: Item) => Item) | undefined,
): void {
  const earlier = definitions.get(name) ?? [];
  if (override === undefined || earlier.length === 0) {
    definitions.set(name, [...earlier, { item, file }]);
    return;
  }
  const overridden = earlier.map((one) => ({ item: override(one.item, item), file }));
  definitions.set(name, file.name.includes(".tofu") ? [...earlier, ...overridden] : overridden);
}

/** A lookup finds the first attribute of a name, so the later block's attributes go first. */
function overrideBlock(earlier: Block, later: Block): Block {
  const attributes: Attribute[] = [...later.body.attributes, ...earlier.body.attributes];
  return { ...later, body: { ...later.body, attributes } };
}
