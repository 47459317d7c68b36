/** Whether a unit's own configuration keeps Terragrunt from running it. */
import { itemsOf, unknownFrom, type Value } from "../../hcl/value.ts";
import { mergedAttribute, mergedBlocks } from "./blocks.ts";
import { type Config, layersOf } from "./config.ts";
import { agreed, allOf, anyOf, type Truth, truthOf } from "./truth.ts";

export interface Exclusion {
  /** Whether the units that it depends on are left out with it. */
  dependencies: boolean;
  /** Where and why it is not known whether the unit is left out, if it is not. */
  doubt?: string;
}

export function exclusionOf(config: Config): Exclusion | undefined {
  const found = [byExcludeBlock(config), bySkip(config)].filter((one) => one !== undefined);
  return found.find(({ doubt }) => doubt === undefined) ?? found[0];
}

function byExcludeBlock(config: Config): Exclusion | undefined {
  const [block] = mergedBlocks(config, "exclude");
  if (block === undefined) return undefined;
  // Even a deep merge inherits only `actions`.
  const own = layersOf(config).flatMap((layer) => mergedBlocks({ ...layer.config, includes: [] }, "exclude"));
  const get = (name: string): Value => own.at(-1)?.attributes.get(name) ?? null;
  const actions = block.attributes.get("actions") ?? null;
  const covers = (action: string): Truth => lists(actions, [action, "all", "all_except_output"]);
  // `run --all apply` would take a unit that cannot be planned, but Holdfast applies nothing but plans.
  const unplannable =
    get("no_run") === null ? lists(actions, ["plan"]) : allOf([truthOf(get("no_run")), covers("plan")]);
  const leftOut = allOf([truthOf(get("if")), anyOf([covers("apply"), unplannable])]);
  if (leftOut === false) return undefined;
  const dependencies = allOf([covers("apply"), truthOf(get("exclude_dependencies"))]) !== false;
  const operands = [get("if"), get("no_run"), actions, ...(itemsOf(actions) ?? [])];
  return { dependencies, ...(leftOut === undefined && { doubt: doubtAt(block.reading.at, operands) }) };
}

/** Terragrunt 1.0 no longer has `skip`. */
function bySkip(config: Config): Exclusion | undefined {
  const { value = null, at = "" } = mergedAttribute(config, "skip") ?? {};
  const skips = truthOf(value);
  return skips === false ? undefined : { dependencies: false, ...(!skips && { doubt: doubtAt(at, [value]) }) };
}

function doubtAt(at: string, operands: Value[]): string {
  return `${at}: ${unknownFrom(operands, "it can go either way").reason}`;
}

function lists(actions: Value, names: string[]): Truth {
  const isNamed = (item: Value): Truth => (typeof item === "string" ? names.includes(item.toLowerCase()) : undefined);
  return agreed(actions, (option) => {
    const items = option === null ? [] : itemsOf(option);
    return items && anyOf(items.map((item) => agreed(item, isNamed)));
  });
}
