import { leavesOf, type Part, partsOf } from "./secret-parts.ts";

export const MASK = "(sensitive)";

/** Shorter values occur in ordinary output by chance, and masking them there would give them away. */
const SHORTEST = 4;
const SECRET_NAME =
  /secret|token|passw|passphrase|credential|private|api_?key|_(key|pass|pwd|pat|auth|dsn)$|conn_?str|encryption/i;
const NAMES_A_FILE = /_(file|path|dir)$/i;
const OWN_SECRET = /^HOLDFAST_(\w+_)?(TOKEN|SECRET|URL|REPO)$|^HOLDFAST_PLAN_ENV_/;
const URL_CREDENTIALS = /(:\/\/)[^\s/"']+@/g;
const URL_TOKEN = /([?&](?:[\w-]*(?:token|password|signature|secret)|sig|sshkey)=)[^\s&"']+/gi;
/** Stands for the mask while secrets are replaced, so that none is looked for inside the mask itself. */
const HOLE = "\0";
/** A word or number that any message might have. */
const ORDINARY = /^([A-Z]?[a-z]{1,13}|[A-Z]{1,5}|\d{1,4})$/;
const ADDRESS = /^(module\.[\w-]+(\[[^\]]+\])?\.)*(data\.)?[a-z]+_[a-z\d_]+\.[a-z_][a-z\d_-]*(\[[^\]]+\])?$/;
/** What comes before the key of a resource's or a module's instance. */
const ENDS_IN_ADDRESS = /\b(module|[a-z]+_[a-z\d_]+)\.[\w-]+\[$/;
const FIELD_PATH = /^\[?(spec|metadata)(\.[a-zA-Z]+(\[\d+\])?)+$/;
/** A quote, the text in it, the dots of a value that was cut short, and the colon that follows a key of JSON. */
const QUOTED = /(?<!\\)(\\*["`]|(?<!\w)')([^\n]*?)(\.\.\.)?(?<!\\)\1(?=(:\S)?)/g;

interface Patterns {
  longestFirst: string[];
  /** Every part that is not public, one to a line. */
  quotable: string;
  /** The spellings of those parts that are masked wherever they stand. */
  distinctive: Set<string>;
}

/** The secret values that are known so far, to keep out of whatever is stored or printed. */
export class Secrets {
  /** Masked even in the middle of a word. */
  readonly #certain = new Set<string>();
  /** Those of them that are only a line of a secret text. Such a line may be public. */
  readonly #lines = new Set<string>();
  readonly #suspected = new Set<string>();
  /** By text, whether it is masked outside quotes too. */
  readonly #parts = new Map<string, boolean>();
  readonly #public = new Set<string>();
  readonly #withheld = new Map<string, string>();
  readonly #added = new Set<string>();
  #patterns: Patterns | undefined;

  /** Knows the values of all variables whose names look secret. */
  static fromEnv(env: NodeJS.ProcessEnv): Secrets {
    const secrets = new Secrets();
    secrets.addEnv(env);
    return secrets;
  }

  /** A name is only a hint, so these are not taken apart: `SSH_AUTH=/run/user/agent` says nothing of `user`. */
  addEnv(env: NodeJS.ProcessEnv): void {
    for (const [name, value] of Object.entries(env)) {
      if (looksSecret(name)) for (const text of textsIn(value)) this.#addWhole(text);
    }
  }

  /** Learns every string within `value`: as it is, line by line, in parts, and as JSON, URLs, base64 and hex spell it. */
  add(value: unknown): void {
    for (const text of textsIn(value)) {
      if (this.#added.has(text)) continue;
      this.#added.add(text);
      this.#addWhole(text);
      this.addParts(partsOf(text));
    }
  }

  /** Learns strings that may be secrets. They are masked where they stand as whole words. */
  suspect(value: unknown): void {
    for (const spelling of textsIn(value).flatMap(spellingsOf)) this.#suspected.add(spelling);
    this.#patterns = undefined;
  }

  /** An ordinary word is masked only in quotes, unless its key looks secret: `enabled` would spoil every message. */
  addParts(parts: Part[]): void {
    for (const { text, key = "" } of parts) {
      if (!isMaskable(text)) continue;
      this.#parts.set(text, this.#parts.get(text) || !ORDINARY.test(text) || looksSecret(key));
    }
    this.#patterns = undefined;
  }

  /** Says that the strings within `value` are no secret, although a sensitive document may have them among its parts. */
  allow(value: unknown): void {
    for (const text of textsIn(value)) this.#public.add(text);
    this.#patterns = undefined;
  }

  /** For names that the code spells out in the open. They are not masked, even where a secret is the same word. */
  forget(names: string[]): void {
    for (const name of names.filter((one) => ORDINARY.test(one))) {
      this.#added.add(name);
      this.#certain.delete(name);
    }
    this.#patterns = undefined;
  }

  /** For a message that may quote a secret which cannot be learned. Only its ordinary words will be shown. */
  withhold(message: string): void {
    for (const line of linesOf(message.replaceAll(MASK, HOLE))) {
      const shown = ordinaryWordsOf(line);
      if (shown !== line && line.length >= SHORTEST) this.#withheld.set(line, shown);
    }
    this.#patterns = undefined;
  }

  get isEmpty(): boolean {
    return this.#certain.size + this.#suspected.size + this.#parts.size === 0;
  }

  mask(text: string): string {
    this.#patterns ??= this.#compile();
    const { longestFirst, quotable, distinctive } = this.#patterns;
    return masking(text, (given) => {
      let masked = given;
      for (const found of longestFirst) {
        if (!masked.includes(found)) continue;
        if (this.#certain.has(found)) masked = masked.replaceAll(found, HOLE);
        else if (this.#suspected.has(found) || distinctive.has(found)) masked = replaceWords(masked, found, HOLE);
        else masked = replaceWords(masked, found, this.#withheld.get(found) ?? HOLE);
      }
      return quotable === "" ? masked : this.#maskQuoted(masked, quotable);
    });
  }

  /** Masks whole, certain secrets alone. It is for ids and addresses, which the guards must be able to compare. */
  maskCertain(text: string): string {
    this.#patterns ??= this.#compile();
    const certain = this.#patterns.longestFirst.filter((secret) => text.includes(secret) && this.#certain.has(secret));
    return masking(text, (given) => certain.reduce((masked, secret) => masked.replaceAll(secret, HOLE), given));
  }

  #addWhole(text: string): void {
    const longLines = linesOf(text).filter((line) => line.length >= 2 * SHORTEST);
    for (const line of longLines) if (!this.#certain.has(line)) this.#lines.add(line);
    for (const spelling of spellingsOf(text)) this.#lines.delete(spelling);
    for (const spelling of [...spellingsOf(text), ...longLines]) this.#certain.add(spelling);
    this.#patterns = undefined;
  }

  /** A program that splits or shortens a value quotes a piece of it, and no list of separators foresees every piece. */
  #maskQuoted(text: string, quotable: string): string {
    return text.replace(QUOTED, (all, quote: string, inner: string, dots = "", colon = "") => {
      const isPiece = (): boolean =>
        ORDINARY.test(inner) && !dots ? this.#parts.has(inner) && !colon : quotable.includes(inner);
      const hidden = isMaskable(inner) && !this.#public.has(inner) && isPiece();
      if (hidden) return `${quote}${HOLE}${dots}${quote}`;
      return /["'`]/.test(inner) ? `${quote}${this.#maskQuoted(inner, quotable)}${dots}${quote}` : all;
    });
  }

  #compile(): Patterns {
    const parts = [...this.#parts].filter(([text]) => !this.#public.has(text));
    const distinctive = new Set(parts.flatMap(([text, anywhere]) => (anywhere ? spellingsOf(text) : [])));
    const certain = [...this.#certain].filter((text) => !(this.#lines.has(text) && this.#public.has(text)));
    const all = new Set([...certain, ...this.#suspected, ...distinctive, ...this.#withheld.keys()]);
    return {
      longestFirst: [...all].sort((a, b) => b.length - a.length),
      quotable: parts.map(([text]) => text).join("\n"),
      distinctive,
    };
  }
}

function masking(text: string, replace: (text: string) => string): string {
  return maskUrls(replace(text.replaceAll(HOLE, "").replaceAll(MASK, HOLE)).replaceAll(HOLE, MASK));
}

function textsIn(value: unknown): string[] {
  return leavesOf(value)
    .map(({ text }) => text.trim())
    .filter(isMaskable);
}

function isMaskable(text: string): boolean {
  return text.length >= SHORTEST && !/^(true|false|null)$/.test(text);
}

export function linesOf(text: string): string[] {
  return text.split("\n").map((line) => line.trim());
}

/** Replaces `found` wherever it is not the middle of a longer word. An escape such as `\n` or `%20` ends a word. */
function replaceWords(text: string, found: string, replacement: string): string {
  const pieces = text.split(found);
  return pieces.reduce((result, after, index) => {
    const before = pieces[index - 1]?.slice(-6) ?? "";
    const joinsBefore = /^\w/.test(found) && /\w$/.test(before) && !/(\\[nrt]|\\u\w{4}|%\w\w)$/.test(before);
    const joinsAfter = /\w$/.test(found) && /^\w/.test(after);
    return result + (joinsBefore || joinsAfter ? found : replacement) + after;
  });
}

/** Takes out whatever is quoted, and every word that is neither an ordinary one nor says where the trouble is. */
function ordinaryWordsOf(line: string): string {
  return line
    .replace(QUOTED, (all, _quote, _inner, _dots, _colon, at: number) =>
      ENDS_IN_ADDRESS.test(line.slice(Math.max(0, at - 200), at)) ? all : HOLE,
    )
    .replace(/(?<=^|\s)(\(?)(\S+?)([.,:;)]*)(?=\s|$)/g, (all, open: string, word: string, close: string) =>
      ORDINARY.test(word) || ADDRESS.test(word) || FIELD_PATH.test(word) ? all : `${open}${HOLE}${close}`,
    );
}

function spellingsOf(text: string): string[] {
  const bytes = Buffer.from(text);
  // From the bytes, since `encodeURIComponent` throws on half a surrogate pair.
  const inUrl = encodeURIComponent(bytes.toString());
  const byUrlencode = inUrl.replaceAll("%20", "+").replace(/[!'()*]/g, (mark) => `%${hexOf(mark, 2).toUpperCase()}`);
  // The engines and their `jsonencode` escape the characters of HTML too.
  const inJson = [escaped(text), escaped(text).replace(/[<>&\u2028\u2029]/g, (mark) => `\\u${hexOf(mark, 4)}`)];
  // An attribute that holds JSON is escaped a second time when it is shown.
  const inQuotedJson = inJson.map(escaped);
  const hex = bytes.toString("hex");
  const encoded = [bytes.toString("base64"), hex, hex.toUpperCase(), ...withinBase64(bytes)];
  return [text, inUrl, byUrlencode, ...inJson, ...inQuotedJson, ...encoded];
}

/**
 * How a value looks inside the base64 of a longer text, such as `user:password`, in both alphabets. That depends on
 * where it starts among the groups of three bytes. The characters that it shares with its neighbours are left out.
 */
function withinBase64(bytes: Buffer): string[] {
  if (bytes.length < 2 * SHORTEST) return [];
  return [0, 1, 2].flatMap((before) => {
    const shifted = Buffer.concat([Buffer.alloc(before), bytes]);
    const [from, to] = [Math.ceil((before * 4) / 3), Math.floor((shifted.length * 4) / 3)];
    return [shifted.toString("base64").slice(from, to), shifted.toString("base64url").slice(from, to)];
  });
}

function escaped(text: string): string {
  return JSON.stringify(text).slice(1, -1);
}

function hexOf(character: string, digits: number): string {
  return character.charCodeAt(0).toString(16).padStart(digits, "0");
}

/** Whether an environment variable of this name is likely to hold a secret. */
export function looksSecret(name: string): boolean {
  return SECRET_NAME.test(name) && !NAMES_A_FILE.test(name);
}

/** Holdfast's own credentials are no business of git, a hook or a stack's code. */
export function withoutOwnSecrets(env: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  return Object.fromEntries(Object.entries(env).filter(([name]) => !OWN_SECRET.test(name)));
}

export function maskUrls(text: string): string {
  return text
    .replace(URL_CREDENTIALS, (all, start) => (all === "://git@" ? all : `${start}${MASK}@`))
    .replace(URL_TOKEN, `$1${MASK}`);
}
