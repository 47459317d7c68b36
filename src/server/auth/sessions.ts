import { createHmac } from "node:crypto";
import { z } from "zod";
import { type JsonFile, jsonFile } from "../json-file.ts";
import { type Person, randomToken } from "./tokens.ts";

export const SESSION_SECONDS = 12 * 3600;
/** The limit is for each role, so that viewers cannot evict an approver's session. */
const MOST_SESSIONS = 1000;

const entry = z.object({
  user: z.string(),
  role: z.enum(["viewer", "approver"]),
  expires: z.number(),
  /** A hash that the sessions of one browser share. */
  browser: z.string().optional(),
});
type Entry = z.output<typeof entry>;

/**
 * Who is signed in. Sessions survive a restart, and are stored under a keyed hash of their id: reading the file gives
 * nobody a session, and changing `key` signs everybody out.
 */
export class Sessions {
  readonly #file: JsonFile<[string, Entry][]>;
  readonly #key: string;
  readonly #entries: Map<string, Entry>;
  readonly #listeners = new Set<() => void>();

  constructor(file: string, key: string) {
    this.#file = jsonFile(file, z.array(z.tuple([z.string(), entry])));
    this.#key = key;
    this.#entries = new Map(this.#file.read());
  }

  begin({ user, role, browser }: Person & { browser?: string }, now = Date.now()): string {
    const id = randomToken();
    for (const [name, { expires }] of this.#entries) if (expires <= now) this.#entries.delete(name);
    this.#entries.set(this.#derive("name", id), {
      user,
      role,
      expires: now + SESSION_SECONDS * 1000,
      browser: browser && this.#derive("browser", browser),
    });
    this.#trim(role);
    this.#save();
    return id;
  }

  find(id: string, now = Date.now()): Person | undefined {
    const found = this.#entries.get(this.#derive("name", id));
    return found && found.expires > now ? { user: found.user, role: found.role } : undefined;
  }

  /** Two tabs that sign in at the same moment get a session each, and the browser keeps one cookie. Both end here. */
  end(id: string): void {
    const ended = this.#entries.get(this.#derive("name", id));
    if (!ended) return;
    for (const [name, other] of this.#entries) {
      if (other === ended || (ended.browser && other.browser === ended.browser)) this.#entries.delete(name);
    }
    this.#save();
  }

  /** Calls `listener` whenever a session may have been ended, until the function that it returns is called. */
  listen(listener: () => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  csrf(id: string): string {
    return this.#derive("csrf", id);
  }

  /**
   * Over the limit, the user with the most sessions loses their oldest, so repeated sign-ins cannot evict other users.
   */
  #trim(role: Person["role"]): void {
    const ofRole = [...this.#entries].filter(([, session]) => session.role === role);
    if (ofRole.length <= MOST_SESSIONS) return;
    const counts = new Map<string, number>();
    for (const [, { user }] of ofRole) counts.set(user, (counts.get(user) ?? 0) + 1);
    const most = Math.max(...counts.values());
    const oldest = ofRole.find(([, { user }]) => counts.get(user) === most);
    if (oldest) this.#entries.delete(oldest[0]);
  }

  #save(): void {
    for (const listener of this.#listeners) listener();
    this.#file.write([...this.#entries]);
  }

  #derive(purpose: string, id: string): string {
    return createHmac("sha256", this.#key).update(`${purpose} ${id}`).digest("base64url");
  }
}
