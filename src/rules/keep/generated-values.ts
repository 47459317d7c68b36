/** A password can hide under any name. One that a generator made still shows by its shape, and git never forgets. */
import { isObject } from "../../base/json.ts";

const SHORTEST = 12;
const PRIVATE_KEY = /-----BEGIN [A-Z ]*PRIVATE KEY/;
const URL_WITH_PASSWORD = /:\/\/[^\s/:@]*:[^\s/@$]+@/;
const REFERENCE = /\$[({]\w+[)}]/g;
/** Where a long hexadecimal number is the name of some content, and no key. */
const NAMES_CONTENT = /image|tag|sha|checksum|hash|digest|commit|revision|version/i;

/** Whether `value` holds a key or a generated password. `place` is its attribute's path. */
export function holdsGeneratedSecret(value: unknown, place: string): boolean {
  if (Array.isArray(value)) return value.some((item) => holdsGeneratedSecret(item, place));
  if (isObject(value)) {
    const named = typeof value.name === "string" ? `${place}.${value.name}` : place;
    return Object.entries(value).some(([key, inner]) => holdsGeneratedSecret(inner, `${named}.${key}`));
  }
  if (typeof value !== "string") return false;
  if (PRIVATE_KEY.test(value) || URL_WITH_PASSWORD.test(value)) return true;
  if (/^[0-9a-f]{32,}$/i.test(value.trim())) return !NAMES_CONTENT.test(place);
  return (
    !value.includes("-----BEGIN") &&
    value
      .replace(REFERENCE, " ")
      .split(/[\s"'=:,;./]+/)
      .some(isRandom)
  );
}

/** Words keep to one case for several letters. A generator changes between upper, lower and digit at most steps. */
function isRandom(word: string): boolean {
  if (word.length < SHORTEST || !/[a-z]/.test(word) || !/[A-Z]/.test(word)) return false;
  const runs = word.match(/[A-Z]?[a-z]+|[A-Z]+|\d+|[^A-Za-z\d_-]/g) ?? [];
  return runs.length >= word.length / 3 && runs.filter((run) => /[a-z]{4}/.test(run)).length < runs.length / 3;
}
