import { buffer } from "node:stream/consumers";
import * as client from "openid-client";
import { httpRequest } from "../../base/http/request.ts";
import type { Role } from "../api-types.ts";
import type { Attempt } from "./attempt.ts";

const TIMEOUT_SECONDS = 10;

export interface OidcOptions {
  issuer: URL;
  clientId: string;
  clientSecret?: string;
  scopes: string;
  groupsClaim: string;
  approvers: string[];
  viewers: string[];
}

/** The authorization code flow, with PKCE. */
export class Oidc {
  readonly #options: OidcOptions;
  #discovered: Promise<client.Configuration> | undefined;

  constructor(options: OidcOptions) {
    this.#options = options;
  }

  /** Where to send the browser. With `switching`, the provider asks who this is even if it has a session for them. */
  async begin(callback: URL, attempt: Attempt, { switching }: { switching: boolean }): Promise<URL> {
    const provider = await this.#provider();
    // Some providers refuse `select_account`, so it is used only where it is advertised.
    const prompts = [provider.serverMetadata().prompt_values_supported].flat();
    return client.buildAuthorizationUrl(provider, {
      redirect_uri: callback.href,
      scope: this.#options.scopes,
      state: attempt.state,
      nonce: attempt.nonce,
      code_challenge: await client.calculatePKCECodeChallenge(attempt.verifier),
      code_challenge_method: "S256",
      ...(switching && { prompt: prompts.includes("select_account") ? "select_account" : "login" }),
    });
  }

  async finish(callback: URL, attempt: Attempt): Promise<{ user: string; role: Role | undefined }> {
    const provider = await this.#provider();
    const tokens = await client.authorizationCodeGrant(provider, callback, {
      expectedState: attempt.state,
      expectedNonce: attempt.nonce,
      pkceCodeVerifier: attempt.verifier,
    });
    const id = tokens.claims();
    if (!id) throw new Error("the provider sent no ID token");
    // Providers differ in whether the ID token repeats the profile.
    const complete = this.#options.groupsClaim in id || !provider.serverMetadata().userinfo_endpoint;
    const claims = complete ? id : { ...id, ...(await client.fetchUserInfo(provider, tokens.access_token, id.sub)) };
    const name = [claims.preferred_username, claims.email].find((value) => typeof value === "string" && value !== "");
    return { user: String(name ?? id.sub), role: this.#roleOf([claims[this.#options.groupsClaim]].flat()) };
  }

  #roleOf(groups: unknown[]): Role | undefined {
    const among = (allowed: string[]): boolean => allowed.some((group) => group === "*" || groups.includes(group));
    if (among(this.#options.approvers)) return "approver";
    return among(this.#options.viewers) ? "viewer" : undefined;
  }

  /** Not at start-up: the provider may itself be one of the stacks that the daemon has yet to apply. */
  #provider(): Promise<client.Configuration> {
    const { issuer, clientId, clientSecret } = this.#options;
    const authentication = clientSecret === undefined ? client.None() : client.ClientSecretPost(clientSecret);
    const execute = issuer.protocol === "http:" ? [client.allowInsecureRequests] : [];
    this.#discovered ??= client
      .discovery(issuer, clientId, undefined, authentication, {
        execute,
        timeout: TIMEOUT_SECONDS,
        [client.customFetch]: fetchFromProvider,
      })
      .catch((error: unknown) => {
        this.#discovered = undefined;
        throw error;
      });
    return this.#discovered;
  }
}

/** The library's own `fetch` knows neither proxies nor the system's certificate authorities. */
const fetchFromProvider: client.CustomFetch = async (url, { method, headers, body, signal }) => {
  const response = await httpRequest(url, {
    method,
    headers,
    // The code flow sends nothing but forms.
    body: body ? String(body) : undefined,
    signal: signal ?? AbortSignal.timeout(TIMEOUT_SECONDS * 1000),
  });
  const content = await buffer(response.body);
  const received = Object.entries(response.headers).map(([name, value]): [string, string] => [name, String(value)]);
  return new Response(content.length > 0 ? content : null, { status: response.status, headers: received });
};
