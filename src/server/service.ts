import type { Actions, Reads } from "./api-types.ts";
import type { Live } from "./live.ts";

type Answer<Route extends keyof Reads> = Promise<Reads[Route]["answer"]>;

/** What the routes ask of the daemon. A read gives `undefined` for what does not exist. */
export interface Service {
  live: Live;
  status(): Answer<"/api/stacks">;
  stack(path: string): Promise<Reads["/api/stack"]["answer"] | undefined>;
  runs(filter: Reads["/api/runs"]["query"]): Answer<"/api/runs">;
  run(id: string): Promise<Reads["/api/run"]["answer"] | undefined>;
  drift(): Answer<"/api/drift">;
  driftFix(): Answer<"/api/drift/fix">;
  metrics(): Promise<{ contentType: string; text: string }>;

  /** Fetches the branch and its pull requests without waiting for the next poll. */
  look(): void;
  /** Each of these resolves to a sentence that says what happens next. */
  approve(id: string, by: string): Promise<string>;
  sync(request: Actions["/api/sync"]["body"]): Promise<string>;
  pause(stack: string, by: string): Promise<string>;
  resume(stack: string): Promise<string>;
  checkDrift(stacks: string[] | undefined): Promise<string>;
  openDriftFix(by: string): Promise<Actions["/api/drift/pull-request"]["answer"]>;
}
