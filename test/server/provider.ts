import { createServer } from "node:http";
import Provider from "oidc-provider";
import { vi } from "vitest";
import { listenOnLoopback } from "../support/server.ts";
import type { ServeWith } from "./served.ts";

const GROUPS: Record<string, string[]> = { operator: ["staff", "ops"], reader: ["staff"], guest: ["ops-alumni"] };
const CLIENT = { client_id: "holdfast", client_secret: "the-client-secret" };

/** For a daemon where `operator` is an approver, `reader` a viewer, and `guest` has no role. */
export function singleSignOn(issuer: string): Required<Pick<ServeWith, "args" | "env">> {
  const roles = ["--oidc-approvers", "ops", "--oidc-viewers", "auditors,staff"];
  return {
    args: ["--oidc-issuer", issuer, "--oidc-client-id", CLIENT.client_id, ...roles],
    env: { HOLDFAST_OIDC_CLIENT_SECRET: CLIENT.client_secret },
  };
}

/** A real OpenID provider that takes any password. As Authentik does, it gives `groups` with the `profile` scope. */
export async function startProvider(issuer: string, dashboard: string): Promise<void> {
  // It keeps saying that its in-memory store and keys are not for production.
  for (const method of ["info", "warn"] as const) vi.spyOn(console, method).mockImplementation(() => {});
  const provider = new Provider(issuer, {
    clients: [{ ...CLIENT, redirect_uris: [`${dashboard}/auth/callback`] }],
    claims: { openid: ["sub"], profile: ["preferred_username", "groups"], email: ["email"] },
    cookies: { keys: ["for the provider's own cookies"] },
    findAccount: (_context, accountId) => ({
      accountId,
      claims: () => ({ sub: accountId, preferred_username: accountId, groups: GROUPS[accountId] }),
    }),
  });
  // Its pages would have a browser fetch a font from another host.
  provider.use(async (context, next) => {
    await next();
    if (typeof context.body === "string") context.body = context.body.replace(/@import url\(.*?\);/g, "");
  });
  await listenOnLoopback(createServer(provider.callback()), Number(new URL(issuer).port));
}
