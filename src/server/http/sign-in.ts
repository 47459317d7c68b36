import { type Context, Hono } from "hono";
import type { Logger } from "pino";
import { z } from "zod";
import { messageOf } from "../../base/errors.ts";
import type { Session, SignInRefusal } from "../api-types.ts";
import { beginAttempt, nextOf, resumeAttempt } from "../auth/attempt.ts";
import type { Oidc } from "../auth/oidc.ts";
import { type Access, type AuthEnv, type Authenticator, type Caller, signedIn } from "./auth.ts";
import { addressOf } from "./http-error.ts";
import { bodyOf } from "./input.ts";

/** The page's address travels in a redirect, and by default nginx has 4 KiB for all the headers of an answer. */
const LONGEST_NEXT = 1500;

export function sessionRoutes(auth: Authenticator, { sessions }: Access, oidc: boolean): Hono<AuthEnv> {
  const describe = (caller: Caller | undefined): Session => {
    if (!caller) return { signedIn: false, oidc };
    const { user, role, session } = caller;
    return { signedIn: true, user, role, csrf: session === undefined ? "" : sessions.csrf(session) };
  };
  return new Hono<AuthEnv>()
    .get("/api/session", (c) => {
      const caller = c.get("caller");
      // The sign-in page asks this first, so tabs that then leave for the provider together agree on the secret.
      if (oidc && !caller) auth.markBrowser(c);
      return c.json(describe(caller));
    })
    .post("/api/session", async (c) => {
      const { token } = await bodyOf(c, z.strictObject({ token: z.string().trim() }));
      return c.json(describe(await auth.signIn(c, await auth.checkToken(c, token))));
    })
    .post("/api/session/end", async (c) => {
      await auth.signOut(c, signedIn(c));
      return c.json(describe(undefined));
    });
}

export function oidcRoutes(auth: Authenticator, { url, audit }: Access, oidc: Oidc, log: Logger): Hono<AuthEnv> {
  const callback = new URL("/auth/callback", url);
  const pageOf = (c: Context): URL =>
    localAddress(c.req.path === callback.pathname ? nextOf(c.req.query("state") ?? "") : c.req.query("next"), url);
  const refuse = (c: Context, why: SignInRefusal): Response => {
    const page = pageOf(c);
    page.searchParams.set("signin", why);
    return c.redirect(page);
  };

  return new Hono<AuthEnv>()
    .get("/auth/login", async (c) => {
      const attempt = beginAttempt(auth.markBrowser(c), pageOf(c).href.slice(url.origin.length));
      return c.redirect(await oidc.begin(callback, attempt, { switching: c.req.query("switch") === "true" }));
    })
    .get(callback.pathname, async (c) => {
      const browser = auth.browserOf(c);
      const attempt = browser && resumeAttempt(browser, c.req.query("state") ?? "");
      if (!attempt) return refuse(c, "expired");
      if (c.req.query("error") === "access_denied") return refuse(c, "denied");
      const { user, role } = await oidc.finish(new URL(new URL(c.req.url).search, callback), attempt);
      if (role === undefined) {
        const detail = "in no group that has a role";
        await audit.record({ user, action: "sign-in", outcome: "refused", detail, address: addressOf(c) });
        return refuse(c, "no-role");
      }
      await auth.signIn(c, { user, role });
      return c.redirect(pageOf(c));
    })
    .onError((error, c) => {
      const cause = error.cause instanceof Error ? `: ${error.cause.message}` : "";
      log.warn({ error: messageOf(error) + cause }, "sign-in with the OpenID provider failed");
      return refuse(c, "failed");
    });
}

/** Absolute, because a browser reads a path that starts with `//` as another site. It has no refusal in it. */
function localAddress(next: string | undefined, home: URL): URL {
  const target = new URL(next && URL.canParse(next, home.href) ? next : "/", home);
  const isLocal = target.href.startsWith(home.href) && target.href.length <= home.origin.length + LONGEST_NEXT;
  if (target.searchParams.has("signin")) target.searchParams.delete("signin");
  return isLocal ? target : new URL(home);
}
