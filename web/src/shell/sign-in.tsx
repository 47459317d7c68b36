import type { ReactNode } from "react";
import type { SignInRefusal } from "../../../src/server/api-types.ts";
import { act, address, type Refusal, refreshSession, session } from "../data/api.ts";
import { navigate, useRoute, useTitle } from "../data/route.tsx";
import { createStore, useStore } from "../data/store.ts";
import { Banner } from "../parts/notice.tsx";
import mark from "./mark.svg";

const REFUSALS: Record<SignInRefusal, string> = {
  "no-role": "Your account is in none of the groups that may use Holdfast.",
  expired: "The sign-in took too long. Try again.",
  failed: "The identity provider did not sign you in. The daemon's log says why.",
};

const failure = createStore<string | undefined>(undefined);

function signIn(token: string): Promise<void> {
  failure.set(undefined);
  return act("/api/session", { token }).then(session.set, ({ message }: Refusal) => failure.set(message));
}

/** Finds out who we are, with the token of the link that `serve` prints if this is that link. */
export async function startSession(): Promise<void> {
  const token = /^#token=(.+)/.exec(location.hash)?.[1];
  if (token !== undefined) {
    navigate(location.pathname + location.search, { replace: true });
    // A token may hold a plus sign, which a query string would read as a space.
    await signIn(new URLSearchParams(`token=${token.replaceAll("+", "%2B")}`).get("token") ?? "");
  }
  if (!session.get()?.signedIn) await refreshSession();
}

export function SignIn({ oidc }: { oidc: boolean }): ReactNode {
  useTitle("Sign in");
  const { pathname, search, searchParams } = useRoute();
  const refusal = searchParams.get("signin") as SignInRefusal;
  const problem = useStore(failure) ?? (Object.hasOwn(REFUSALS, refusal) ? REFUSALS[refusal] : undefined);
  return (
    <main className="sign-in">
      <img src={mark} alt="" width={40} height={40} />
      <h1>Sign in to Holdfast</h1>
      {problem && <Banner tone="failed" title={problem} />}
      {oidc && (
        <a className="button primary" href={address("/auth/login", { next: refusal ? "/" : pathname + search })}>
          Sign in with single sign-on
        </a>
      )}
      <form action={(form) => signIn(String(form.get("token")).trim())}>
        <label htmlFor="token">{oidc ? "Or use a token" : "Token"}</label>
        <input id="token" name="token" type="password" autoComplete="current-password" required />
        <button type="submit" className={oidc ? undefined : "primary"}>
          Sign in
        </button>
      </form>
      <p className="quiet">
        The token is the daemon's <code>HOLDFAST_TOKEN</code>. Without one, <code>holdfast serve</code> prints a link
        that signs you in.
      </p>
    </main>
  );
}
