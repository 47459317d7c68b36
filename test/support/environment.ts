import { mkdtempSync, rmSync } from "node:fs";
import { delimiter, join } from "node:path";
import { inject } from "vitest";
import { afterFile } from "./cleanup.ts";
import type { Session } from "./session.ts";

export const session: Session = inject("session");
if (!session) throw new Error("a *.unit.test.ts file has no lab, so it cannot import test/support");
export const { lab } = session;

/** The whole environment for a program under test: the pinned tools, the provider mirror, the cluster and Vault. */
export function engineEnv(extra: NodeJS.ProcessEnv = {}): NodeJS.ProcessEnv {
  // The peers come last, because their prefix brings a git of its own.
  const PATH = [lab.env.PATH, join(session.prefixes.peers, "bin")].join(delimiter);
  // Engines and providers live for a second, and spend a sixth of it collecting garbage at the default setting.
  return { ...lab.env, PATH, TMPDIR: session.scratch, GOGC: "400", ...extra };
}

/** Variables that put Terragrunt 0.85 or OpenTofu 1.9 in place of the lab's. */
export function otherVersionEnv(tool: "oldTerragrunt" | "oldTofu"): NodeJS.ProcessEnv {
  if (!session.otherVersions) throw new Error("only a *.slow.test.ts file has other versions of the tools");
  return { PATH: [join(session.otherVersions[tool], "bin"), engineEnv().PATH].join(delimiter) };
}

/** An empty directory outside any git repository. It is removed after the test file. */
export function temporaryDirectory(): string {
  const directory = mkdtempSync(join(session.scratch, "t"));
  afterFile(() => rmSync(directory, { recursive: true, force: true, maxRetries: 5 }));
  return directory;
}
