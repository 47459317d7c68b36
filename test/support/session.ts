import type { Lab } from "../../lab/lab.ts";

/** What the global setup hands to every test file. */
export interface Session {
  lab: Lab;
  /** Where this run builds the package. */
  build: string;
  /** Holds every temporary file of this run, and is removed after it. */
  scratch: string;
  prefixes: Record<"lab" | "peers" | "backends" | "externalProvider", string>;
  /** The prefixes that only the slow tests get. */
  otherVersions: Record<"oldTerragrunt" | "oldTofu" | "newNode", string> | undefined;
  /** The lab's cache, which a test file cannot find by itself: its home is the lab's. */
  cache: string;
  chromium: string | undefined;
  /** The environment that the tests were started in. Only a package manager gets it, for its registry settings. */
  userEnv: NodeJS.ProcessEnv;
}

declare module "vitest" {
  export interface ProvidedContext {
    session: Session;
  }
}
