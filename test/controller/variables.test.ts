import { beforeAll, describe, expect, test } from "vitest";
import { eventually } from "../support/index.ts";
import { conditionOf, GREETING, Tenant } from "./tenant.ts";

const WRITTEN = "TerraformOutputsWritten";
const echo = (...names: string[]): string =>
  names
    .map((name) => `variable "${name}" {\n  default = "default"\n}\noutput "${name}" {\n  value = var.${name}\n}\n`)
    .join("");
const outputsOf = (name: string, more: object = {}): object => ({
  writeOutputsToSecret: { name: `${name}-out`, ...more },
});
let tenant: Tenant;

beforeAll(async () => {
  tenant = await Tenant.create();
  tenant.startController();
});

describe.concurrent("variables", () => {
  test("keep their types, and reach the output Secret in the engine's own spelling", async () => {
    await tenant.source("typed", { "main.tf": echo("flag", "amount", "zones", "text") });
    const values = { flag: true, amount: 3, zones: ["a", "b"], text: 'say "hi"\n' };
    await tenant.terraform("typed", {
      vars: Object.entries(values).map(([name, value]) => ({ name, value })),
      ...outputsOf("typed"),
    });
    await tenant.reaches("typed", WRITTEN, { availableOutputs: ["amount", "flag", "text", "zones"] });
    expect(await tenant.secret("typed-out")).toEqual({
      flag: "true",
      flag__type: '"bool"',
      amount: "3",
      amount__type: '"number"',
      zones: '[\n      "a",\n      "b"\n    ]',
      zones__type: '[\n      "tuple",\n      [\n        "string",\n        "string"\n      ]\n    ]',
      text: 'say "hi"\n',
    });
  });

  test("from Secrets and ConfigMaps win over vars, can be renamed, and wake the object when they change", async () => {
    await tenant.source("from", { "main.tf": echo("both", "subject", "blank", "skipped", "region") });
    await tenant.add("secrets", "from", { stringData: { both: "from-the-secret", "test-data": "renamed-value" } });
    await tenant.add("configmaps", "from", { data: { region: "north" } });
    await tenant.terraform("from", {
      vars: [{ name: "both", value: "from-vars" }],
      varsFrom: [
        { kind: "Secret", name: "from", varsKeys: ["both", "test-data:subject", "blank"] },
        { kind: "ConfigMap", name: "from", varsKeys: ["region", "skipped"] },
      ],
      storeReadablePlan: "human",
      ...outputsOf("from"),
    });
    await tenant.reaches("from", WRITTEN);
    const outputs = {
      both: "from-the-secret",
      subject: "renamed-value",
      blank: "",
      skipped: "default",
      region: "north",
    };
    expect(await tenant.secret("from-out")).toEqual(outputs);

    await tenant.patch("secrets", "from", { stringData: { both: "rotated-value" } });
    await eventually(async () =>
      expect(await tenant.secret("from-out")).toEqual({ ...outputs, both: "rotated-value" }),
    );
    const visible = JSON.stringify([
      await tenant.get("terraforms", "from"),
      await tenant.get("configmaps"),
      await tenant.get("events"),
    ]);
    expect(visible + tenant.log).not.toMatch(/from-the-secret|rotated-value/);
  });

  test("from a missing Secret fail with no runner, until the entry is optional", async () => {
    await tenant.source("optional", { "main.tf": GREETING });
    await tenant.terraform("optional", { varsFrom: [{ kind: "Secret", name: "absent" }], ...outputsOf("optional") });
    const failed = await tenant.reaches("optional", "VarsGenerationFailed");
    expect(conditionOf(failed, "Ready")).toMatchObject({
      status: "False",
      message: `Secret ${tenant.namespace}/absent was not found`,
    });
    expect(tenant.runs("optional")).toBe(0);
    await tenant.edit("optional", { varsFrom: [{ kind: "Secret", name: "absent", optional: true }] });
    expect(conditionOf(await tenant.reaches("optional", WRITTEN), "Ready")?.status).toBe("True");
  });

  test("from files count in the engine's order, with tfVarsFiles found from the source's root", async () => {
    await tenant.source("files", {
      "my app/main.tf": echo("early", "late", "given"),
      "my app/a.auto.tfvars": 'early = "a"',
      "my app/z.auto.tfvars": 'late = "z"',
      "my app/terragrunt.hcl": 'include {\n  path = "nowhere.hcl"\n}\n',
      "env/prod.tfvars": 'given = "prod"\r\n',
    });
    const vars = ["early", "late", "given"].map((name) => ({ name, value: "spec" }));
    await tenant.terraform("files", {
      path: "./my app/",
      vars,
      tfVarsFiles: ["./env/prod.tfvars"],
      ...outputsOf("files"),
    });
    await tenant.reaches("files", WRITTEN);
    expect(await tenant.secret("files-out")).toEqual({ early: "spec", late: "z", given: "prod" });
    await tenant.edit("files", { tfVarsFiles: ["prod.tfvars"] });
    expect(conditionOf(await tenant.reaches("files", "TFExecPlanFailed"), "Ready")?.message).toContain(
      "prod.tfvars is not a file",
    );
  });

  test("fill templates, in values and in main.tf.tpl, and a function that is not implemented stalls", async () => {
    const template =
      "{{- range .Values.names }}\noutput {{ quote . }} {\n  value = {{ $.Values.where | quote }}\n}\n{{- end }}\n";
    const source = await tenant.source("template", { "main.tf.tpl": `variable "values" {}\n${template}` });
    await tenant.add("secrets", "network", { stringData: { host: "db", port: "5432", port__type: '"number"' } });
    await tenant.terraform("template", {
      readInputsFromSecrets: [{ name: "network", as: "net" }],
      values: { names: ["x", "y"], where: "${{ .net.host }}:${{ .net.port }}" },
      ...outputsOf("template"),
    });
    await tenant.reaches("template", WRITTEN);
    expect(await tenant.secret("template-out")).toEqual({ x: "db:5432", y: "db:5432" });
    await source.push({ "main.tf.tpl": "\n{{ uuidv4 }}" });
    expect(conditionOf(await tenant.reaches("template", "TemplateGenerationFailed"), "Stalled")).toMatchObject({
      status: "True",
      message: 'main.tf.tpl:2: "uuidv4" is not implemented by Holdfast',
    });
  });
});

describe.concurrent("a runner", () => {
  test("gets mapped files, the template's environment and the CLI configuration", async () => {
    const check =
      'test "$GREETING" = "hello you" && test "$X_key" = mapped && grep -q disable_checkpoint "$TF_CLI_CONFIG_FILE"';
    const module = `resource "terraform_data" "a" {\n provisioner "local-exec" {\n command = ${JSON.stringify(check)}\n }\n}
      output "files" {\n value = "\${file("certs/key")} \${file(pathexpand("~/.cloud/key"))} \${basename(abspath(path.module))}"\n}\n`;
    await tenant.source("mapped", { "main.tf": module });
    await tenant.add("secrets", "mapped", { stringData: { key: "mapped" } });
    await tenant.add("secrets", "cli", { stringData: { "my.tfrc": "disable_checkpoint = true" } });
    const secretRef = { name: "mapped", key: "key" };
    const env = [
      { name: "WHO", value: "you" },
      { name: "GREETING", value: "hello $(WHO)" },
    ];
    await tenant.terraform("mapped", {
      fileMappings: [
        { secretRef, location: "workspace", path: "../../certs/key" },
        { secretRef, location: "home", path: ".cloud/key" },
      ],
      cliConfigSecretRef: { name: "cli" },
      runnerPodTemplate: { spec: { env, envFrom: [{ prefix: "X_", secretRef: { name: "mapped" } }] } },
      ...outputsOf("mapped"),
    });
    await tenant.reaches("mapped", WRITTEN);
    expect(await tenant.secret("mapped-out")).toEqual({ files: `mapped mapped ${tenant.namespace}-mapped` });
    await tenant.edit("mapped", { runnerPodTemplate: { spec: { env: [{ name: "TF_VAR_x", value: "1" }] } } });
    expect(conditionOf(await tenant.reaches("mapped", "TFExecInitFailed"), "Ready")?.message).toContain("TF_VAR_x");
  });
});

describe.concurrent("the output Secret", () => {
  test("has the chosen keys, belongs to its object, and comes back when it is deleted", async () => {
    await tenant.source("owned", { "main.tf": echo("age_agekey", "other") });
    const { metadata } = await tenant.terraform(
      "owned",
      outputsOf("owned", { outputs: ["age_agekey:age.agekey"], labels: { team: "a" } }),
    );
    await tenant.reaches("owned", WRITTEN);
    expect(await tenant.secret("owned-out")).toEqual({ "age.agekey": "default" });
    expect((await tenant.get("secrets", "owned-out"))?.metadata).toMatchObject({
      labels: { team: "a" },
      ownerReferences: [{ kind: "Terraform", uid: metadata.uid, controller: true }],
    });
    await tenant.delete("secrets", "owned-out");
    await eventually(async () => expect(await tenant.secret("owned-out")).toEqual({ "age.agekey": "default" }));

    await tenant.edit("owned", outputsOf("owned", { outputs: ["othr"] }));
    expect(conditionOf(await tenant.reaches("owned", "OutputsWritingFailed"), "Ready")?.message).toContain(
      "did you mean other?",
    );
    expect(await tenant.secret("owned-out")).toEqual({ "age.agekey": "default" });
  });
});
