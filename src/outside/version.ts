import { digest } from "../base/digest.ts";
import type { Version } from "../ledger/outside-inputs.ts";

export function versionOf(label: string, ...facts: unknown[]): Version {
  return `${label}#${digest(facts).slice(0, 12)}`;
}

/** Adds what is stored beside a value, such as a secret's custom metadata. Readers follow it, but it is no new value. */
export function withNotes(version: Version, notes: unknown): Version {
  return `${version}+${digest(notes).slice(0, 6)}`;
}
