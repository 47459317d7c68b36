import type { Actions, ApiError, Reads, Session } from "../../../src/server/api-types.ts";
import { createStore, useStore } from "./store.ts";

/** `undefined` until the daemon has said who we are. */
export const session = createStore<Session | undefined>(undefined);

export class Refusal extends Error {
  /** 0 where the daemon did not answer. */
  readonly status: number;
  readonly hint: string | undefined;

  constructor(status: number, { error, hint }: ApiError) {
    super(error);
    this.status = status;
    this.hint = hint;
  }
}

/** The address of `path` with those of `query` that have a value. Slashes stay, so that links can be read. */
export function address(path: string, query: Record<string, string | number | boolean | undefined> = {}): string {
  const given = Object.entries(query).flatMap(([name, value]) => (value ? [[name, String(value)]] : []));
  return given.length === 0 ? path : `${path}?${String(new URLSearchParams(given)).replaceAll("%2F", "/")}`;
}

async function request<T>(url: string, init?: RequestInit): Promise<T> {
  const response = await fetch(url, init).catch(() => {
    throw new Refusal(0, { error: "the daemon does not answer", hint: "check that `holdfast serve` is running" });
  });
  const body: unknown = await response.json().catch(() => undefined);
  if (response.ok && body !== undefined) return body as T;
  if (response.status === 401 && url !== "/api/session") refreshSession().catch(() => {});
  throw new Refusal(response.status, { error: `the server answered ${response.status}`, ...(body as object) });
}

export function read<P extends keyof Reads>(path: P, query: Reads[P]["query"]): Promise<Reads[P]["answer"]> {
  return request(address(path, query));
}

export function act<P extends keyof Actions>(path: P, body: Actions[P]["body"]): Promise<Actions[P]["answer"]> {
  const current = session.get();
  return request(path, {
    method: "POST",
    headers: { "content-type": "application/json", ...(current?.signedIn && { "x-csrf-token": current.csrf }) },
    body: JSON.stringify(body),
  });
}

/** Tabs share one cookie, so a sign-in or a sign-out in one changes who all of them are. */
const otherTabs = new BroadcastChannel("session");
otherTabs.onmessage = () => refreshSession().catch(() => {});
let sessionAsked = 0;
let sessionShown = 0;

export async function refreshSession(): Promise<void> {
  const turn = ++sessionAsked;
  const answer = await read("/api/session", {});
  // An answer that was overtaken may be for a cookie that has been replaced.
  if (turn < sessionShown) return;
  sessionShown = turn;
  session.set(answer);
}

/** Takes a session that may be news, in this tab and in the others. */
export function announceSession(current: Session | undefined): void {
  sessionShown = ++sessionAsked;
  session.set(current);
  otherTabs.postMessage("changed");
}

export function useIsApprover(): boolean {
  const current = useStore(session);
  return current?.signedIn === true && current.role === "approver";
}
