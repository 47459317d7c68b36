/** What git's history would show, had it declared a resource that the code lacks now. All of it is pure. */
import type { ConfigModule, Plan, ResourceChange } from "../engine/formats/plan.ts";
import { valueAt } from "../provider/values.ts";

const SPACE = "[[:space:]]";
const KEY = /\[("(?:[^"\\]|\\.)*"|\d+)\]/g;
const CALL = new RegExp(`module\\.([^.[]+)(?:${KEY.source})?`, "g");

export type Trace =
  /** An extended regular expression for the line that opens its block, or that of its module. */
  | { kind: "block"; pattern: string }
  /**
   * It is an instance of a block that is still there, or its code is not in git. `word` is a pattern that the lines or
   * files which brought it and took it away must have.
   */
  | { kind: "changes"; word: string | undefined };

/** Whether the code of the root module and its local modules is in this repository's history, and if some is JSON. */
export type Code = "hcl" | "json" | "elsewhere";

export function traceOf(resource: ResourceChange, plan: Plan, code: Code): Trace {
  const { address, module_address = "", type, name, action_reason: reason } = resource;
  if (code === "elsewhere") return { kind: "changes", word: undefined };
  let module: ConfigModule | undefined = plan.configuration?.root_module;
  for (const { 0: text, 1: call = "", 2: key, index } of module_address.matchAll(CALL)) {
    const found = module?.module_calls?.[call];
    if (!found) return blockOf(["module", call], `module[.]${call}`, code);
    const instance = `${module_address.slice(0, index + text.length)}.`;
    const stays = plan.resource_changes?.some((one) => one.change.after && one.address.startsWith(instance));
    if (key && !stays && reason === "delete_because_no_module") return instanceOf(key, found);
    if (!/^\.\.?\//.test(found.source ?? "")) return { kind: "changes", word: undefined };
    module = found.module;
  }
  const block = module?.resources?.find((one) => one.address === `${type}.${name}`);
  if (!block) return blockOf(["resource", type, name], `${type}[.]${name}`, code);
  const isKeyGone = reason === "delete_because_each_key" || reason === "delete_because_count_index";
  return instanceOf((isKeyGone && [...address.matchAll(KEY)].at(-1)?.[1]) || "", block);
}

function instanceOf(key: string, block: object): Trace {
  const isCountWritten = typeof valueAt(block, ["count_expression", "constant_value"]) === "number";
  if (/^\d/.test(key) && isCountWritten) return { kind: "changes", word: `(^|[^[:alnum:]_])count"?${SPACE}*[=:]` };
  // A key can be put together from several values, so only a word of it need be written anywhere.
  return { kind: "changes", word: key.match(/[A-Za-z]+/g)?.at(-1) };
}

/** A `removed` or `moved` block that names the address counts too. */
function blockOf(header: string[], reference: string, code: Code): Trace {
  const opens = header.map((word) => `"?${word}"?`).join(`${SPACE}+`);
  const inJson = code === "json" ? `|"${header.at(-1)}"${SPACE}*:` : "";
  return { kind: "block", pattern: `${opens}(${SPACE}|[{])|from${SPACE}*=.*${reference}([^[:alnum:]_-]|$)${inJson}` };
}
