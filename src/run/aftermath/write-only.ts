/**
 * A provider sends a write-only argument, such as `data_wo`, only when the number beside it changes. After a rotation the
 * plan is empty and the old value stays, so this notes which version of an input each such argument was written from.
 * All of it is pure.
 */
import { digest } from "../../base/digest.ts";
import { isObject } from "../../base/json.ts";
import { actionOf, type ResourceChange } from "../../engine/formats/plan.ts";
import type { OutsideInput, WriteOnly } from "../../ledger/outside-inputs.ts";
import type { Scene } from "../../outside/reads/read.ts";
import { withoutKeys } from "../../provider/configuration.ts";
import { valueAt } from "../../provider/values.ts";
import type { References } from "../rounds/references.ts";

const MOST_ARGUMENTS = 100;
const NEVER_SENT = "never sent";
const TRIGGER = /(?<=_wo)_(revision|version)$/;

export interface Writes {
  references: References;
  changes: ResourceChange[];
  /** As the run has left them. */
  resources: Scene["resources"];
  /** Each input's name, with the data source or ephemeral resource that has read it. */
  readers: { name: string; by: string }[];
  inputs: OutsideInput[];
}

export function writeOnlyAfter(earlier: WriteOnly[] | undefined, writes: Writes): WriteOnly[] | undefined {
  const found = new Map<string, WriteOnly>();
  for (const { address: instance, mode, values } of writes.resources) {
    for (const trigger of mode === "managed" ? triggersIn(values) : []) {
      const address = withoutKeys(instance);
      const argument = trigger.replace(TRIGGER, "");
      if (found.has(address + trigger)) continue;
      const noted = earlier?.filter((one) => one.trigger === trigger) ?? [];
      found.set(address + trigger, afterWrites({ address, argument, trigger }, noted, writes));
    }
  }
  const fed = [...found.values()].filter(({ from }) => Object.keys(from).length > 0);
  return fed.length > 0 ? fed.slice(0, MOST_ARGUMENTS) : undefined;
}

/** The paths of the numbers, at any depth, with no positions in lists: `auth.password_wo_version`. */
function triggersIn(value: unknown, prefix = ""): string[] {
  if (Array.isArray(value)) return value.flatMap((item) => triggersIn(item, prefix));
  if (!isObject(value)) return [];
  return Object.entries(value).flatMap(([name, inner]) =>
    TRIGGER.test(name) ? prefix + name : triggersIn(inner, `${prefix}${name}.`),
  );
}

function numbersAt(value: unknown, path: string[]): string[] {
  if (Array.isArray(value)) return value.flatMap((item) => numbersAt(item, path));
  return path.length === 0 ? [String(value)] : numbersAt(valueAt(value, path.slice(0, 1)), path.slice(1));
}

/** Which instance of a block reads which secret is not known, so a write to any of them counts for all. */
function afterWrites(
  place: Pick<WriteOnly, "address" | "argument" | "trigger">,
  noted: WriteOnly[],
  { references, changes, resources, readers, inputs }: Writes,
): WriteOnly {
  const { address, argument, trigger } = place;
  const isInstance = (one: { address: string }): boolean => withoutKeys(one.address) === address;
  const instances = resources.filter(isInstance);
  const numbers = instances.flatMap(({ values }) => numbersAt(values, trigger.split(".")));
  // An earlier round or a `--target` may have changed the number, and this plan does not show that.
  const revision = digest([...new Set(numbers)].sort()).slice(0, 12);
  const planned = changes.filter(isInstance);
  const formerly = planned.flatMap(({ previous_address }) => (previous_address ? withoutKeys(previous_address) : []));
  const isGone = (one: WriteOnly): boolean => !resources.some((other) => withoutKeys(other.address) === one.address);
  const before =
    noted.find((one) => formerly.includes(one.address)) ??
    noted.find(isInstance) ??
    // Nor does it show a move by an earlier round, or by `state mv`.
    noted.find((one) => one.revision === revision && typeOf(one.address) === typeOf(address) && isGone(one));
  const isWritten =
    revision !== before?.revision ||
    planned.every((one) => actionOf(one) === "create") ||
    planned.some((one) => rewrites(one, trigger));
  const hasNewInstance =
    instances.length > (before?.instances ?? 0) || planned.some((one) => actionOf(one) === "create");

  const namesBehind = (name: string): string[] => {
    const blocks = references.behindArgument(address, name.split("."));
    return readers.filter(({ by }) => blocks.has(withoutKeys(by))).map((reader) => reader.name);
  };
  // A number that is worked out from the input changes whenever it has to.
  const isApart = references.tellsApart(address, trigger.split("."));
  const [fed, followed] = [new Set(namesBehind(argument)), new Set(isApart ? namesBehind(trigger) : [])];
  const from = inputs.flatMap(({ name, read, seen }) => {
    // A commit that only points the argument at another secret sends nothing either. A new instance does send its own.
    const sent = before?.from[name] ?? (hasNewInstance ? undefined : NEVER_SENT);
    const version = (isWritten ? undefined : sent) ?? read ?? seen;
    return version && fed.has(name) && !followed.has(name) ? [[name, version]] : [];
  });
  return { ...place, revision, instances: instances.length, from: Object.fromEntries(from) };
}

function typeOf(address: string): string | undefined {
  return address.split(".").at(-2);
}

function rewrites(resource: ResourceChange, trigger: string): boolean {
  const { change } = resource;
  const [before, after] = [change.before, change.after].map((values) => numbersAt(values, trigger.split(".")).join());
  const action = actionOf(resource);
  return action === "replace" || (action === "update" && before !== after);
}
