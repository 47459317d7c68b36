import type { ReactNode } from "react";
import type { SignInRefusal } from "../../../src/server/api-types.ts";
import { act, address, announceSession, type Refusal, refreshSession, session } from "../data/api.ts";
import { navigate, useRoute, useTitle } from "../data/route.tsx";
import { createStore, useStore } from "../data/store.ts";
import { Banner } from "../parts/notice.tsx";
import { toast } from "../parts/toast.tsx";
import mark from "./mark.svg";

const REFUSALS: Record<SignInRefusal, string> = {
  "no-role": "Your account is in none of the groups that may use Holdfast.",
  denied: "The sign-in was cancelled, or the provider does not let your account use Holdfast.",
  expired: "The sign-in took too long, or began in another browser or at another address. Try again.",
  failed: "Single sign-on failed. The daemon's log says why.",
};

const failure = createStore<string | undefined>(undefined);

function signIn(token: string): Promise<void> {
  failure.set(undefined);
  return act("/api/session", { token }).then(announceSession, ({ message }: Refusal) => failure.set(message));
}

/** Finds out who we are, with the token of the link that `serve` prints if this is that link. */
export async function startSession(): Promise<void> {
  const refusal = takeRefusal();
  const token = /^#token=(.+)/.exec(location.hash)?.[1];
  if (token !== undefined) {
    navigate(location.pathname + location.search, { replace: true });
    // A token may hold a plus sign, which a query string would read as a space.
    await signIn(new URLSearchParams(`token=${token.replaceAll("+", "%2B")}`).get("token") ?? "");
  }
  if (!session.get()?.signedIn) await refreshSession();
  const current = session.get();
  // Single sign-on ends with a load of this page, which is the first that any tab can know of it.
  announceSession(current);
  if (refusal === undefined) return;
  if (!current?.signedIn) failure.set(REFUSALS[refusal]);
  else if (refusal === "no-role") toast(`${REFUSALS[refusal]} You are still ${current.user}.`, { failed: true });
}

/** Drops the refusal from the address, so that it is neither shared nor shown again by a reload. */
function takeRefusal(): SignInRefusal | undefined {
  const { pathname, searchParams, hash } = new URL(location.href);
  if (!searchParams.has("signin")) return undefined;
  const { signin = "", ...query } = Object.fromEntries(searchParams);
  navigate(address(pathname, query) + hash, { replace: true });
  return Object.hasOwn(REFUSALS, signin) ? (signin as SignInRefusal) : undefined;
}

/** A failure must not come back after a later sign-out. */
session.subscribe(() => session.get()?.signedIn && failure.set(undefined));

export function SignIn({ oidc }: { oidc: boolean }): ReactNode {
  useTitle("Sign in");
  const { pathname, search, hash } = useRoute();
  const next = pathname + search + hash;
  const problem = useStore(failure);
  const wrongAccount = problem === REFUSALS["no-role"];
  return (
    <main className="sign-in">
      <img src={mark} alt="" width={40} height={40} />
      <h1>Sign in to Holdfast</h1>
      {problem && <Banner tone="failed" title={problem} />}
      {oidc && (
        <div className="single-sign-on">
          <a className={wrongAccount ? "button" : "button primary"} href={address("/auth/login", { next })}>
            Sign in with single sign-on
          </a>
          <a
            className={wrongAccount ? "button primary" : undefined}
            href={address("/auth/login", { next, switch: true })}
          >
            Use another account
          </a>
        </div>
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
