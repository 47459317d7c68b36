import { expect, test } from "vitest";
import { openCheckout } from "../../src/checkout/in-place.ts";
import { ask, data, LOCAL, sync } from "../reconcile/fleets.ts";
import { createRepository } from "../support/index.ts";
import { PASSPHRASE } from "./encryption.ts";

const ENCRYPTION = `terraform {
  encryption {
    key_provider "pbkdf2" "main" {
      passphrase    = "${PASSPHRASE}"
      iterations    = 200000
      hash_function = "sha256"
    }
    method "aes_gcm" "main" { keys = key_provider.pbkdf2.main }
    method "unencrypted" "before" {}
    state {
      method = method.aes_gcm.main
      fallback { method = method.unencrypted.before }
    }
  }
}\n`;

const NEXT_KEY = `key_provider "pbkdf2" "next" {
  passphrase    = "${PASSPHRASE}, rotated"
  iterations    = 200000
  hash_function = "sha256"
}
method "aes_gcm" "next" { keys = key_provider.pbkdf2.next }
state {
  method = method.aes_gcm.next
  fallback { method = method.aes_gcm.main }
}`;

test("a commit with no change in its plan still encrypts the state, records an order and runs a unit's hook", async () => {
  const second = (more: string) => `${LOCAL}${data("one")}resource "terraform_data" "second" {\n${more}\n}\n`;
  const unit = (version: number) => `locals { version = ${version} }
remote_state {
  backend = "local"
  config  = { path = "\${get_terragrunt_dir()}/terraform.tfstate" }
}
terraform {
  after_hook "note" {
    execute  = ["sh", "-c", "echo \${local.version} >> \${get_repo_root()}/ran"]
    commands = ["apply"]
  }
}\n`;
  const repo = createRepository({
    ".gitignore": "ran\n*.tfstate*\n.terragrunt-cache\n.terraform*\n",
    "holdfast.yaml": "stacks: [{ match: ordered, engine: terraform }, { match: hooked, ignoreInputs: ['../ran'] }]",
    "encrypted/main.tf": LOCAL + data("one"),
    "ordered/main.tf": second(""),
    "hooked/main.tf": LOCAL + data("one"),
    "hooked/terragrunt.hcl": unit(1),
  });
  await sync(repo);
  repo.commit({
    "encrypted/encryption.tf": ENCRYPTION,
    "ordered/main.tf": second("depends_on = [terraform_data.main]"),
    "hooked/terragrunt.hcl": unit(2),
  });
  expect((await sync(repo)).states).toEqual({ encrypted: "converged", hooked: "converged", ordered: "converged" });
  expect(JSON.parse(repo.read("encrypted/terraform.tfstate"))).toHaveProperty("encrypted_data");
  expect(repo.read("ordered/terraform.tfstate")).toMatch(/"dependencies": ?\[\s*"terraform_data.main"/);
  expect(repo.read("ran")).toBe("1\n2\n");

  // A stand-in for the record of release 0.1, whose fingerprints covered less.
  const { ledger } = await openCheckout(repo.dir, process.env);
  await ledger.updateStack("hooked", ({ applied, ...record }) => ({
    ...record,
    applied: applied && { ...applied, fingerprint: "of 0.1", health: undefined },
  }));
  await ledger.close();
  expect([(await sync(repo)).ran, repo.read("ran")]).toEqual([["hooked"], "1\n2\n"]);

  repo.commit({
    "holdfast.yaml": repo.read("holdfast.yaml").replace("match: hooked,", "match: hooked, apply: approve,"),
    "hooked/terragrunt.hcl": unit(3),
  });
  const { state, why, approval } = (await sync(repo, "hooked")).of("hooked");
  expect([state, why, repo.read("ran")]).toEqual(["held", expect.stringMatching(/run the unit's hook/), "1\n2\n"]);
  await repo.holdfast(["approve", approval]);
  expect((await sync(repo, "hooked")).states).toEqual({ hooked: "converged" });
  expect(repo.read("ran")).toBe("1\n2\n3\n");

  const rekeyed = await ask(repo, ["status"], {
    TF_ENCRYPTION: 'key_provider "pbkdf2" "main" { iterations = 200001 }',
  });
  expect(rekeyed.of("encrypted")).toMatchObject({ state: "pending", why: "changed: TF_ENCRYPTION" });

  const stacks = [{ match: "encrypted", envFrom: { TF_ENCRYPTION: 'echo "$KEYS"' } }];
  repo.commit({ "holdfast.yaml": JSON.stringify({ drift: { recheck: "1ms" }, stacks }) });
  await sync(repo, "encrypted");
  const checked = await ask(repo, ["drift", "encrypted"]);
  expect([checked.ran, checked.states]).toEqual([["encrypted"], { encrypted: "converged" }]);
  expect((await ask(repo, ["sync", "encrypted"], { KEYS: NEXT_KEY })).states).toEqual({ encrypted: "converged" });
  expect(JSON.parse(repo.read("encrypted/terraform.tfstate")).meta).toHaveProperty(["key_provider.pbkdf2.next"]);
});
