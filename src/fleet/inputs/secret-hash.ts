import { scryptSync } from "node:crypto";

const memo = new Map<string, string>();

/**
 * A hash for a value that may be a password. It goes into the ledger, and must be equal on every machine, so there can
 * be no secret salt; instead each guess costs 4 MiB and about ten milliseconds.
 */
export function secretHash(name: string, value: string): string {
  const key = `${name}\0${value}`;
  let hash = memo.get(key);
  if (hash === undefined) {
    hash = scryptSync(value, `holdfast input ${name}`, 16, { N: 2 ** 12, r: 8, p: 1 }).toString("hex");
    memo.set(key, hash);
  }
  return hash;
}
