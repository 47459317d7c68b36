import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { PROJECT } from "../../lab/build.ts";
import { run, session, temporaryDirectory, writeFiles } from "../support/index.ts";

test("the demo plays every scene, cleans up and exits 0", { timeout: 900_000 }, async () => {
  const scratch = temporaryDirectory();
  writeFiles(scratch, { kubeconfig: "whatever reads this fails" });
  const usersOwn = { KUBECONFIG: `${scratch}/kubeconfig`, KUBE_CONFIG_PATH: `${scratch}/kubeconfig` };
  const env = { ...session.userEnv, ...usersOwn, TMPDIR: scratch, NO_COLOR: "1" };
  const { code, stdout, stderr } = await run("npm", ["run", "demo"], { cwd: PROJECT, env });
  expect(code, stdout + stderr).toBe(0);
  expect(stdout.match(/^checked {2}/gm)).toHaveLength(8);
  expect(readdirSync(scratch).filter((name) => name.startsWith("holdfast"))).toEqual([]);
});
