/** What the adapters for backends have in common: a state's text tells its version, and its content. */
import { digest } from "../../base/digest.ts";
import { isObject, parseJson } from "../../base/json.ts";
import type { State } from "../../engine/formats/state.ts";
import { ABSENT, type Version } from "../../ledger/outside-inputs.ts";
import { versionOf } from "../version.ts";

/** The engines write `serial` and `lineage` at the head of a state, also of an encrypted one. */
export const HEAD_BYTES = 512;

/** What the engine read: the stack's own state, or another's outputs. */
export type StateSaw = Pick<State, "lineage" | "serial"> | { outputs: unknown };

export function versionOfState({ lineage, serial = 0 }: Pick<State, "lineage" | "serial">): Version {
  return lineage ? versionOf(`serial ${serial}`, lineage) : ABSENT;
}

export function versionInText(head: string | undefined): Version {
  const lineage = /"lineage":\s*"([^"]*)"/.exec(head ?? "")?.[1];
  return versionOfState({ lineage, serial: Number(/"serial":\s*(\d+)/.exec(head ?? "")?.[1] ?? 0) });
}

export function isWhatWasRead(text: string | undefined, saw: StateSaw): boolean | undefined {
  if (!("outputs" in saw)) return versionInText(text) === versionOfState(saw);
  const state = parseJson(text ?? "");
  if (!isObject(state) || !isObject(state.outputs) || !isObject(saw.outputs)) return undefined;
  const { outputs } = saw;
  // What the engine read can have more: the data source's `defaults`.
  const same = ([name, output]: [string, unknown]): boolean =>
    isObject(output) && digest(output.value) === digest(outputs[name]);
  return Object.entries(state.outputs).every(same) || undefined;
}
