import { hash } from "node:crypto";
import { isObject } from "./json.ts";

export function sha256(content: string | Uint8Array): string {
  return hash("sha256", content);
}

/** JSON with sorted keys, so that equal values have equal text. */
export function canonicalJson(value: unknown): string {
  return JSON.stringify(value, (_key, item: unknown) =>
    isObject(item) ? Object.fromEntries(Object.entries(item).sort(([a], [b]) => (a < b ? -1 : 1))) : item,
  );
}

/** A hash of plain data that does not depend on the order of keys. */
export function digest(value: unknown): string {
  return sha256(canonicalJson(value ?? null));
}
