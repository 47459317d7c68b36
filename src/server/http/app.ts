import { existsSync } from "node:fs";
import { serveStatic } from "@hono/node-server/serve-static";
import { type Context, Hono } from "hono";
import { secureHeaders } from "hono/secure-headers";
import type { Logger } from "pino";
import { UserError } from "../../base/errors.ts";
import type { ApiError } from "../api-types.ts";
import type { Oidc } from "../auth/oidc.ts";
import { forDashboard } from "../hints.ts";
import type { Service } from "../service.ts";
import { actionRoutes, readRoutes } from "./api.ts";
import { type Access, type AuthEnv, Authenticator, signedIn } from "./auth.ts";
import { eventRoutes } from "./events.ts";
import { HttpError } from "./http-error.ts";
import { limitBody } from "./input.ts";
import { oidcRoutes, sessionRoutes } from "./sign-in.ts";
import { webhookRoutes } from "./webhook.ts";

export interface AppOptions extends Access {
  oidc?: Oidc;
  webhookSecret?: string;
  /** The directory of the built dashboard. */
  dashboard: string;
  log: Logger;
}

const SELF = ["'self'"];
const NONE = ["'none'"];
const HEADERS = secureHeaders({
  contentSecurityPolicy: {
    defaultSrc: NONE,
    scriptSrc: SELF,
    styleSrc: SELF,
    fontSrc: SELF,
    connectSrc: SELF,
    imgSrc: [...SELF, "data:"],
    formAction: SELF,
    baseUri: NONE,
    frameAncestors: NONE,
  },
  xFrameOptions: "DENY",
  // Under `no-referrer`, browsers may send `Origin: null` with the dashboard's own requests.
  referrerPolicy: "same-origin",
  // HSTS applies to the whole domain, so it is left to the proxy that terminates TLS.
  strictTransportSecurity: false,
});

export function createApp(service: Service, options: AppOptions): Hono<AuthEnv> {
  const { audit, oidc, log, dashboard } = options;
  const auth = new Authenticator(options);
  const app = new Hono<AuthEnv>();

  app.use(HEADERS, async (c, next) => {
    await next();
    const hashed = c.req.path.startsWith("/assets/") && c.res.ok;
    c.header("Cache-Control", hashed ? "public, max-age=31536000, immutable" : "no-store");
  });
  app.get("/healthz", (c) => c.json({ status: "ok" }));
  app.use(auth.authenticate);
  app.post("/api/*", auth.sameSite, limitBody(256));

  app.route("/", webhookRoutes(options.webhookSecret, service.look));
  app.route("/", sessionRoutes(auth, options, oidc !== undefined));
  if (oidc) app.route("/", oidcRoutes(auth, options, oidc, log));
  app.route("/", readRoutes(service, audit));
  app.route("/", actionRoutes(service, audit));
  app.route("/", eventRoutes(auth, options, service.live));
  app.all("/api/*", (c) => {
    signedIn(c);
    return noSuchRoute(c);
  });

  if (existsSync(dashboard)) {
    app.get("*", serveStatic({ root: dashboard }));
    app.get("/assets/*", noSuchRoute);
    app.get("*", serveStatic({ root: dashboard, path: "index.html" }));
  }
  app.all("*", noSuchRoute);
  return app.onError((error, c) => answerTo(error, c, log));
}

function noSuchRoute(c: Context): never {
  throw new HttpError(404, `there is no ${c.req.method} ${c.req.path}`);
}

function answerTo(error: Error, c: Context, log: Logger): Response {
  if (!(error instanceof UserError)) {
    log.error({ err: error, route: `${c.req.method} ${c.req.path}` }, "a request failed");
    return c.json({ error: "the request failed", hint: "the daemon's log says why" } satisfies ApiError, 500);
  }
  const status = error instanceof HttpError ? error.status : 409;
  if (status === 401) c.header("WWW-Authenticate", "Bearer");
  return c.json({ error: error.message, hint: error.hint && forDashboard(error.hint) } satisfies ApiError, status);
}
