import { hash } from "node:crypto";
import { isObject } from "../../base/json.ts";
import { markAt } from "../../engine/formats/sensitive.ts";
import type { Baseline, Hashed } from "../../ledger/baseline.ts";
import { ELEMENT_KEYS } from "../../provider/differences.ts";
import { isZero, type Step } from "../../provider/values.ts";
import { partsOfText } from "./texts.ts";

/** Stands for a value that is known only after apply. No hash has this length. */
export const UNKNOWN = "?";

/** Turns values into a form that can be stored and compared, and not read. The salt is not in the ledger. */
export class Hasher {
  /** Whether a text whose parts are not known may have had some. */
  readonly lacksParts: boolean;
  readonly #salt: string;
  readonly #names = new Map<string, string>();
  /** By hash, the texts that have been hashed here. */
  readonly #texts = new Map<string, string>();
  readonly #parts: Map<string, Hashed | undefined>;

  /** `parts` are those that were stored under this salt. */
  constructor(salt: string, { parts = {}, lacksParts }: Pick<Baseline, "parts" | "lacksParts"> = {}) {
    this.lacksParts = lacksParts === true;
    this.#salt = salt;
    this.#parts = new Map(Object.entries(parts));
  }

  address(address: string): string {
    return this.#hash(address, 12);
  }

  /** `unknown` has the shape of `value`, with `true` at what is not known yet. */
  value(value: unknown, unknown?: unknown): Hashed | undefined {
    if (unknown === true) return UNKNOWN;
    if (Array.isArray(value)) {
      const items = value.map((item, at) => this.value(item, markAt(unknown, at)) ?? {});
      return items.length > 0 ? items : undefined;
    }
    if (!isObject(value)) return isZero(value) ? undefined : this.#scalar(String(value));
    const entries = Object.keys({ ...value, ...(isObject(unknown) && unknown) }).flatMap((name) => {
      const inner = this.value(value[name], markAt(unknown, name));
      return inner === undefined ? [] : [[this.step(name), inner]];
    });
    return entries.length > 0 ? Object.fromEntries(entries) : undefined;
  }

  /** The names that identify a list's elements stay as they are, so that hashed lists pair up as plain ones do. */
  step(step: Step): Step {
    if (typeof step === "number" || ELEMENT_KEYS.includes(step)) return step;
    const name = this.#names.get(step) ?? this.#hash(step, 6);
    this.#names.set(step, name);
    return name;
  }

  /** For the hash of a text: a list of its lines' hashes, or its hashed document. `undefined` if none are known. */
  partsOf(hash: string): Hashed | undefined {
    const text = this.#texts.get(hash);
    if (text !== undefined && !this.#parts.has(hash)) this.#parts.set(hash, this.value(partsOfText(text)));
    return this.#parts.get(hash);
  }

  #scalar(text: string): string {
    const hashed = this.#hash(text, 7);
    this.#texts.set(hashed, text);
    return hashed;
  }

  #hash(text: string, length: number): string {
    return hash("sha256", `${this.#salt}\0${text}`, "base64url").slice(0, length);
  }
}
