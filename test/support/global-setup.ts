import { mkdtemp, realpath, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { TestProject } from "vitest/node";
import { buildCli, createBuildDirectory } from "../../lab/build.ts";
import { attachLab, startLab } from "../../lab/lab.ts";
import { labCache } from "../../lab/toolchain.ts";
import { findChromium } from "./chromium.ts";
import { installSlowTestTools } from "./debian.ts";
import { installOtherVersions, installTools } from "./tools.ts";

/** Starts one lab for the whole run, or attaches to the one that HOLDFAST_LAB names. */
export default async function setup(project: TestProject): Promise<() => Promise<void>> {
  const prefixes = await installTools();
  const otherVersions = project.name === "slow" ? await installOtherVersions() : undefined;
  if (project.name === "slow") await installSlowTestTools();
  const build = createBuildDirectory();
  // Here, because a build blocks its process, and with it every server that a test file has started.
  buildCli(build);
  const running = process.env.HOLDFAST_LAB;
  const { lab, stop } = running ? { lab: await attachLab(running), stop: undefined } : await startLab();
  const scratch = await realpath(await mkdtemp(join(tmpdir(), "hf-")));
  const chromium = await findChromium();
  const userEnv = { ...process.env };
  project.provide("session", { lab, build, scratch, prefixes, otherVersions, cache: labCache(), chromium, userEnv });
  return async () => {
    await stop?.();
    for (const directory of [build, scratch]) await rm(directory, { recursive: true, force: true, maxRetries: 3 });
  };
}
