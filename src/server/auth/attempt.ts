/**
 * One trip to the OpenID provider and back. All of it follows from the `state` parameter and a secret that the browser
 * keeps in a cookie. So any number of tabs can sign in at once, and a restart of the daemon interrupts none.
 */
import { createHmac } from "node:crypto";
import { randomToken, sameSecret } from "./tokens.ts";

const ATTEMPT_MS = 600_000;

export interface Attempt {
  state: string;
  nonce: string;
  verifier: string;
}

/** `next` is the page to come back to. */
export function beginAttempt(browser: string, next: string, now = Date.now()): Attempt {
  const claims = [Buffer.from(next).toString("base64url"), now + ATTEMPT_MS, randomToken()].join(".");
  return attemptOf(browser, claims);
}

/** `undefined` if its time is up. It throws if another browser began it. */
export function resumeAttempt(browser: string, state: string, now = Date.now()): Attempt | undefined {
  const attempt = attemptOf(browser, state.slice(0, state.lastIndexOf(".")));
  if (!sameSecret(state, attempt.state)) throw new Error("this browser did not begin the sign-in");
  return Number(state.split(".")[1]) > now ? attempt : undefined;
}

/** It is not verified, so that a sign-in that has failed still leads back to its page. */
export function nextOf(state: string): string {
  return Buffer.from(state.split(".")[0] ?? "", "base64url").toString();
}

function attemptOf(browser: string, claims: string): Attempt {
  const derive = (purpose: keyof Attempt): string =>
    createHmac("sha256", browser).update(`${purpose} ${claims}`).digest("base64url");
  return { state: `${claims}.${derive("state")}`, nonce: derive("nonce"), verifier: derive("verifier") };
}
