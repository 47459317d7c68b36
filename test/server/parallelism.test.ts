import { chmodSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startGitea } from "../../lab/gitea.ts";
import { afterFile, createRepository, temporaryDirectory } from "../support/index.ts";
import { host } from "./forged.ts";
import { checkpoint, outcomes, serve, stackRunning } from "./served.ts";

/** A wrapper around the real engine that notes the start and the end of each command. */
function countedEngine(): { path: string; most(): number; intents(): string[] } {
  const directory = temporaryDirectory();
  const [path, log] = [join(directory, "tofu-counted"), join(directory, "log")];
  const note = (sign: string): string => `echo "${sign} $HOLDFAST_INTENT" >> ${log}`;
  writeFileSync(path, `#!/bin/sh\n${note("+")}\ntofu "$@"\ncode=$?\n${note("-")}\nexit $code\n`);
  chmodSync(path, 0o755);
  const lines = (): string[] => (existsSync(log) ? readFileSync(log, "utf8").trim().split("\n") : []);
  let running = 0;
  return {
    path,
    most: () => Math.max(...lines().map((line) => (running += line.startsWith("+") ? 1 : -1))),
    intents: () => [...new Set(lines().map((line) => line.slice(2)))].sort(),
  };
}

test("applies, drift checks and pull-request plans together stay within parallelism, with room for drift", async () => {
  const [engine, gate] = [countedEngine(), checkpoint()];
  const stacks = (kind: string, version: string, command?: string): Record<string, string> =>
    Object.fromEntries([1, 2, 3, 4].map((index) => [`${kind}-${index}/main.tf`, stackRunning(version, command)]));
  const settings = `parallelism: 3\nengine: ${engine.path}\nforge: { kind: gitea }`;
  const local = createRepository({ ...stacks("calm", "1"), "holdfast.yaml": settings });
  const gitea = await startGitea(temporaryDirectory());
  afterFile(gitea.stop);
  const forge = await host(local, gitea.admin);
  const daemon = await serve(gitea.admin.remote(forge.name), {
    env: { HOLDFAST_FORGE_TOKEN: gitea.admin.token },
    // An isolated engine could not write to the count.
    args: ["--plan-isolation", "none"],
  });
  for (const index of [1, 2, 3, 4]) await daemon.reaches(`calm-${index}`, "converged");

  local.commit(stacks("slow", "1", gate.command));
  local.git("push", "--quiet", gitea.admin.remote(forge.name), "main");
  const applying = async (): Promise<number> =>
    (await daemon.get("/api/fleet")).stacks.filter(({ running }) => running?.phase === "apply").length;
  await expect.poll(applying).toBe(2);
  const queued = async (): Promise<number> =>
    (await daemon.get("/api/fleet")).stacks.filter(({ reasons }) => reasons[0]?.includes("a free slot")).length;
  await expect.poll(queued).toBe(2);
  const pull = await forge.open("change", forge.pushBranch("change", stacks("calm", "2")));
  await expect.poll(() => forge.status(pull)).toBe("pending");
  const calm = Object.keys(stacks("calm", "")).map((file) => file.replace("/main.tf", ""));
  await daemon.post("/api/drift/check", { stacks: calm });
  for (const stack of calm) await expect.poll(() => outcomes(daemon, stack)).toEqual(["applied", "unchanged"]);
  expect(await applying()).toBe(2);

  await daemon.post("/api/drift/check", {});
  gate.release();
  await expect.poll(() => forge.status(pull)).toBe("success");
  for (const index of [1, 2, 3, 4]) await daemon.reaches(`slow-${index}`, "converged");
  await daemon.process.kill();
  expect([engine.intents().filter(Boolean), engine.most()]).toEqual([["apply", "drift", "preview"], 3]);
});
