import { rm } from "node:fs/promises";
import { buildCli, createBuildDirectory } from "./build.ts";
import type { Cleanup } from "./cleanups.ts";
import { type Lab, startLab } from "./lab.ts";

/** A lab and the entry of a fresh build, both of which last until the script ends. */
export async function labWithCli(defer: (cleanup: Cleanup) => void): Promise<{ lab: Lab; cli: string }> {
  const build = createBuildDirectory();
  defer(() => rm(build, { recursive: true, force: true }));
  const cli = buildCli(build);
  const { lab, stop } = await startLab();
  defer(stop);
  return { lab, cli };
}
