import { rmSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { parseState } from "../../src/engine/formats/state.ts";
import { stateInPlan } from "../../src/engine/formats/state-files.ts";
import { data, inCluster, LOCAL } from "../reconcile/fleets.ts";
import { createNamespace, engineEnv, run, temporaryDirectory, writeFiles } from "../support/index.ts";

const ENCRYPTION = `terraform {
  encryption {
    key_provider "pbkdf2" "key" {
      passphrase = "a passphrase for one test"
      iterations = 200000
    }
    method "aes_gcm" "method" { keys = key_provider.pbkdf2.key }
    state { method = method.aes_gcm.method }
    plan { method = method.aes_gcm.method }
  }
}
`;

async function stack(program: string, code: string) {
  const working = temporaryDirectory();
  writeFiles(working, { "main.tf": code });
  const call = async (args: string, env = {}) => {
    const result = await run(program, args.split(" "), { cwd: working, env: { ...engineEnv(), ...env } });
    expect(result.code, result.stderr).toBe(0);
    return result.stdout;
  };
  await call("init");
  return {
    working,
    call,
    pull: async () => parseState(await call("state pull")),
    async planned() {
      await call("plan -out=saved");
      return stateInPlan(join(working, "saved"), JSON.parse(await call("show -json saved")));
    },
  };
}

test.each(["tofu", "terraform"])("a plan file of %s gives what `state pull` gives", async (program) => {
  const file = 'resource "local_file" "note" {\n  filename = "note"\n  content = "text"\n}\n';
  const secret = 'output "id" {\n  value = local_file.note.id\n  sensitive = true\n}\n';
  const { working, call, pull, planned } = await stack(program, LOCAL + data("one") + file + secret);
  await call("apply -auto-approve");
  const pulled = await pull();
  expect(pulled.resources).toHaveLength(2);

  // The refresh finds the file gone, and the stored state still has it.
  rmSync(join(working, "note"));
  expect(await planned()).toMatchObject(pulled);
});

test("a plan names the state of a remote backend", async () => {
  const { call, pull, planned } = await stack("tofu", inCluster(await createNamespace()) + data("one"));
  await call("apply -auto-approve");
  expect(await planned()).toMatchObject(await pull());
});

test("an encrypted plan is left to the engine", async () => {
  const { call, planned } = await stack("tofu", LOCAL + ENCRYPTION + data("one"));
  await call("apply -auto-approve");
  expect(await planned()).toBeUndefined();
});

test("a plan that imports or moves, or whose file is cut short, does not tell the state", async () => {
  const { working, call, planned } = await stack("tofu", LOCAL + data("one"));
  await call("apply -auto-approve");
  expect(await planned()).toBeDefined();
  truncateSync(join(working, "saved"), 300);
  expect(stateInPlan(join(working, "saved"))).toBeUndefined();

  const imported = 'import {\n  to = terraform_data.other\n  id = "other"\n}\n';
  const moved = "moved {\n  from = terraform_data.main\n  to = terraform_data.other\n}\n";
  for (const block of [imported, moved]) {
    writeFiles(working, { "main.tf": LOCAL + data("one", "other") + block });
    expect(await planned(), block).toBeUndefined();
  }
});
