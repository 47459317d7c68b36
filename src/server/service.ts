import type { Actions, Opened, Reads } from "./api-types.ts";
import type { EventHub } from "./event-hub.ts";

type Answer<Route extends keyof Reads> = Promise<Reads[Route]["answer"]>;

/** What the routes ask of the daemon. */
export interface Service extends Reader, Actor, Settler {
  live: EventHub;
  /** Fetches the branch and its pull requests without waiting for the next poll. */
  look(): void;
}

/** What does not exist is `undefined`. */
export interface Reader {
  status(): Answer<"/api/stacks">;
  stack(path: string): Promise<Reads["/api/stack"]["answer"] | undefined>;
  runs(filter: Reads["/api/runs"]["query"] & { limit: number }): Answer<"/api/runs">;
  run(query: Reads["/api/run"]["query"]): Promise<Reads["/api/run"]["answer"] | undefined>;
  resource(filter: Reads["/api/resource"]["query"]): Answer<"/api/resource">;
  drift(): Answer<"/api/drift">;
  driftFix(rules: string[] | undefined): Answer<"/api/drift/fix">;
  objects(filter: Reads["/api/objects"]["query"]): Answer<"/api/objects">;
  outsideInputs(filter: Reads["/api/outside-inputs"]["query"]): Answer<"/api/outside-inputs">;
  rollout(): Answer<"/api/rollout">;
  uses(query: string): Answer<"/api/uses">;
  metrics(): Promise<{ contentType: string; text: string }>;
}

/** A string is a sentence that says what happens next. */
export interface Actor {
  approve(id: string, by: string): Promise<Actions["/api/approve"]["answer"]>;
  sync(request: Actions["/api/sync"]["body"], by: string): Promise<string>;
  pause(stacks: string[], by: string, reason: string | undefined): Promise<string>;
  resume(stacks: string[]): Promise<string>;
  checkDrift(stacks: string[] | undefined): Promise<string>;
  plan(stack: string): Promise<string>;
  apply(request: Actions["/api/apply"]["body"], by: string): Promise<string>;
  putBack(request: Actions["/api/drift/put-back"]["body"], by: string): Promise<string>;
  openDriftFix(rules: string[] | undefined, by: string): Promise<Opened>;
  openKeep(request: Actions["/api/keep/pull-request"]["body"], by: string): Promise<Opened>;
}

/** Settles removed stacks, a collapse, and holds that have a fix. */
export interface Settler {
  destroy(stack: string, by: string): Promise<string>;
  forget(stack: string): Promise<string>;
  move(from: string, to: string): Promise<string>;
  holdsFix(stack: string): Answer<"/api/holds/fix">;
  openHoldsFix(stacks: string[] | undefined, by: string): Promise<Opened>;
  openRepair(by: string): Promise<Opened>;
}
