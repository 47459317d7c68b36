import { expect, test } from "vitest";
import { keyMaterial } from "../../src/engine/encryption-key.ts";
import { parse } from "../../src/hcl/parse.ts";
import { encryption } from "./encryption.ts";

const SERVICE =
  'terraform {\n encryption {\n key_provider "openbao" "main" {\n key_name = "a"\n token = var.login\n}\n}\n}\n';
const LOCALS = 'locals {\n key = "${local.inner}-salt"\n inner = var.passphrase\n}\n';

test.each<[string, string, string, (value: string) => string, boolean]>([
  ["the passphrase", encryption(), "TF_VAR_passphrase", String, true],
  ["the passphrase behind locals", encryption("local.key") + LOCALS, "TF_VAR_passphrase", String, true],
  ["a passphrase in TF_ENCRYPTION", "", "TF_ENCRYPTION", (value) => `passphrase = "${value}"`, true],
  ["another variable", encryption(), "TF_VAR_other", String, false],
  ["the login to a key service", SERVICE, "TF_VAR_login", String, false],
  ["a login in TF_ENCRYPTION", "", "TF_ENCRYPTION", (value) => `key_name = "a"\ntoken = "${value}"`, false],
])("whether a new value of %s is a new key", (_, code, name, written, expected) => {
  const [before, after] = ["one", "two"].map((value) =>
    keyMaterial([parse(code, "main.tf")], { [name]: written(value) }),
  );
  expect(before).not.toEqual([]);
  expect(String(before) !== String(after)).toBe(expected);
});
