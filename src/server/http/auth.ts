import { isIP } from "node:net";
import type { Context, MiddlewareHandler } from "hono";
import { deleteCookie, getCookie, setCookie } from "hono/cookie";
import type { CookieOptions } from "hono/utils/cookie";
import type { Audit } from "../auth/audit.ts";
import { SESSION_SECONDS, type Sessions } from "../auth/sessions.ts";
import { accountOf, bearerOf, type Person, randomToken, sameSecret, type Tokens } from "../auth/tokens.ts";
import { RateLimit } from "../rate-limit.ts";
import { addressOf, enforceRateLimit, HttpError, tooManyRequests } from "./http-error.ts";

/**
 * A correct token of this length is accepted even from an address that is rate limited for wrong guesses: it cannot be
 * guessed, and others' guesses should not lock its owner out.
 */
const UNGUESSABLE = 24;

export interface Caller extends Person {
  /** Absent for a bearer token. */
  session?: string;
}

export interface Access {
  /** Where people reach the dashboard. */
  url: URL;
  /** Further names that it answers to. */
  hosts: string[];
  tokens: Tokens;
  sessions: Sessions;
  audit: Audit;
}

export type AuthEnv = { Variables: { caller: Caller | undefined } };

/** Decides who is calling, and whether the request may go on at all. */
export class Authenticator {
  readonly #access: Access;
  readonly #guesses = new RateLimit({ burst: 10, perMinute: 20 });
  readonly #anonymous = new RateLimit({ burst: 200, perMinute: 600 });
  readonly #callers = new RateLimit({ burst: 500, perMinute: 3000 });

  constructor(access: Access) {
    this.#access = access;
  }

  readonly authenticate: MiddlewareHandler<AuthEnv> = async (c, next) => {
    this.#checkHost(c);
    const caller = await this.#identify(c);
    if (caller) enforceRateLimit(c, this.#callers, accountOf(caller));
    else enforceRateLimit(c, this.#anonymous, addressOf(c));
    c.set("caller", caller);
    await next();
  };

  /**
   * CSRF protection for requests that change something. Another site can make a browser send cookies, but cannot forge
   * `Origin` or `X-CSRF-Token`.
   */
  readonly sameSite: MiddlewareHandler<AuthEnv> = async (c, next) => {
    const origin = c.req.header("origin");
    const ours = [new URL(c.req.url).host, this.#access.url.host];
    if (origin !== undefined && !(URL.canParse(origin) && ours.includes(new URL(origin).host))) {
      throw new HttpError(403, "the request comes from another site");
    }
    const session = c.get("caller")?.session;
    if (session !== undefined && c.req.path !== "/api/session") {
      const sent = c.req.header("x-csrf-token") ?? "";
      if (!sameSecret(sent, this.#access.sessions.csrf(session))) {
        throw new HttpError(403, "the X-CSRF-Token header is missing or wrong", "reload the page");
      }
    }
    await next();
  };

  async checkToken(c: Context, token: string): Promise<Person> {
    const address = addressOf(c);
    const person = bearerOf(token, this.#access.tokens);
    const seconds = this.#guesses.wait(address);
    if (person && (seconds === 0 || token.length >= UNGUESSABLE)) return person;
    if (seconds > 0) throw tooManyRequests(c, seconds);
    this.#guesses.take(address);
    const refused = { action: "sign-in", outcome: "refused", detail: "wrong token", address } as const;
    await this.#access.audit.record({ user: "unknown", ...refused });
    throw new HttpError(401, "that is not this daemon's token", "use HOLDFAST_TOKEN, or the file `token` under --data");
  }

  /** The session that the browser had ends, since it could no longer sign out of it. */
  async signIn(c: Context, person: Person): Promise<Caller> {
    const { sessions } = this.#access;
    const replaced = getCookie(c, this.#cookieName("session"));
    if (replaced !== undefined) sessions.end(replaced);
    const session = sessions.begin({ ...person, browser: this.browserOf(c) });
    setCookie(c, this.#cookieName("session"), session, this.#cookieOptions(SESSION_SECONDS));
    const { user, role } = person;
    await this.#access.audit.record({ user, action: "sign-in", outcome: "done", detail: role, address: addressOf(c) });
    return { ...person, session };
  }

  async signOut(c: Context, { user, session }: Caller): Promise<void> {
    if (session === undefined) return;
    this.#access.sessions.end(session);
    deleteCookie(c, this.#cookieName("session"), this.#cookieOptions(0));
    await this.#access.audit.record({ user, action: "sign-out", outcome: "done", address: addressOf(c) });
  }

  stillSignedIn({ session }: Caller): boolean {
    return session === undefined || this.#access.sessions.find(session) !== undefined;
  }

  /** The secret that binds a sign-in to the browser that began it. */
  browserOf(c: Context): string | undefined {
    return getCookie(c, this.#cookieName("browser")) || undefined;
  }

  /** Gives the browser that secret, or renews the one that it has. */
  markBrowser(c: Context): string {
    const browser = this.browserOf(c) ?? randomToken();
    setCookie(c, this.#cookieName("browser"), browser, this.#cookieOptions(SESSION_SECONDS));
    return browser;
  }

  /** Browsers share cookies between ports, so two daemons on one host need two names. */
  #cookieName(purpose: "session" | "browser"): string {
    const { protocol, port } = this.#access.url;
    return `${protocol === "https:" ? "__Host-" : ""}holdfast-${purpose}${port && `-${port}`}`;
  }

  #cookieOptions(maxAge: number): CookieOptions {
    return { httpOnly: true, sameSite: "Lax", path: "/", secure: this.#access.url.protocol === "https:", maxAge };
  }

  /** Protects against DNS rebinding. That attack needs a host name, so an IP address is always allowed. */
  #checkHost(c: Context): void {
    const { hostname } = new URL(c.req.url);
    const names = ["localhost", this.#access.url.hostname, ...this.#access.hosts];
    if (isIP(hostname.replace(/^\[|\]$/g, "")) || names.includes(hostname)) return;
    throw new HttpError(403, `this daemon does not answer to ${hostname}`, "start it with --url or --allow-host");
  }

  async #identify(c: Context): Promise<Caller | undefined> {
    const token = /^Bearer +(.+)$/i.exec(c.req.header("authorization") ?? "")?.[1];
    if (token !== undefined) return this.checkToken(c, token);
    const session = getCookie(c, this.#cookieName("session"));
    const person = session === undefined ? undefined : this.#access.sessions.find(session);
    return person && { ...person, session };
  }
}

export function signedIn(c: { var: AuthEnv["Variables"] }): Caller {
  const { caller } = c.var;
  if (!caller) throw new HttpError(401, "sign in first", "send the header `Authorization: Bearer TOKEN`");
  return caller;
}
