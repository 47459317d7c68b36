export const MASK = "(sensitive)";

/** Shorter values occur in ordinary output by chance, and masking them there would give them away. */
const SHORTEST = 4;
const SECRET_NAME =
  /secret|token|passw|passphrase|credential|private|api_?key|_(key|pass|pwd|pat|auth|dsn)$|conn_?str|encryption/i;
const NAMES_A_FILE = /_(file|path|dir)$/i;
const OWN_SECRET = /^HOLDFAST_(\w+_)?(TOKEN|SECRET|URL|REPO)$/;
const URL_CREDENTIALS = /(:\/\/)[^\s/"']+@/g;
const URL_TOKEN = /([?&](?:[\w-]*(?:token|password|signature|secret)|sig|sshkey)=)[^\s&"']+/gi;

/** The secret values that are known so far, to keep out of whatever is stored or printed. */
export class Secrets {
  readonly #known = new Set<string>();
  #longestFirst: string[] | undefined;

  /** Knows the values of all variables whose names look secret. */
  static fromEnv(env: NodeJS.ProcessEnv): Secrets {
    const secrets = new Secrets();
    secrets.addEnv(env);
    return secrets;
  }

  addEnv(env: NodeJS.ProcessEnv): void {
    for (const [name, value] of Object.entries(env)) {
      if (looksSecret(name)) this.add(value);
    }
  }

  /** Learns every string within `value`: as it is, line by line, and as JSON, URLs and base64 would spell it. */
  add(value: unknown): void {
    if (typeof value === "object" && value !== null) {
      for (const item of Object.values(value)) this.add(item);
      return;
    }
    if (typeof value !== "string" && typeof value !== "number") return;
    const text = String(value).trim();
    if (text.length < SHORTEST || /^(true|false|null)$/.test(text)) return;
    for (const spelling of spellingsOf(text)) this.#known.add(spelling);
    this.#longestFirst = undefined;
  }

  mask(text: string): string {
    this.#longestFirst ??= [...this.#known].sort((a, b) => b.length - a.length);
    let masked = text.replaceAll("\0", "").replaceAll(MASK, "\0");
    // A placeholder first, so that no secret is looked for inside the mask itself.
    for (const secret of this.#longestFirst) masked = masked.replaceAll(secret, "\0");
    return maskUrls(masked.replaceAll("\0", MASK));
  }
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
  const lines = text.split("\n").map((line) => line.trim());
  const longLines = lines.filter((line) => line.length >= 2 * SHORTEST);
  return [text, inUrl, byUrlencode, ...inJson, ...inQuotedJson, bytes.toString("base64"), ...longLines];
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
