import { rmSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { configMap, converge, drift, pathOf } from "../drift/fixtures.ts";
import {
  api,
  createNamespace,
  createRepository,
  engineEnv,
  privateControlPlane,
  startS3,
  succeed,
  type TestRepository,
  temporaryDirectory,
} from "../support/index.ts";
import { BACKEND, report } from "./fixtures.ts";

const note = (text: string): string => `resource "terraform_data" "note" { input = ${text} }
output "note" { value = terraform_data.note.output }
`;
const stateAt = (file: string): string => `terraform {\n  backend "local" { path = "${file}" }\n}\n`;

const tofu = (repository: TestRepository, stack: string, args: string[], env = {}): Promise<string> =>
  succeed("tofu", args, { cwd: repository.path(stack), env: engineEnv(env) });

test("notices a state file that is gone, and holds what would be made a second time", async () => {
  const repository = createRepository({ "app/main.tf": BACKEND + note('"a"') });
  await converge(repository);
  rmSync(repository.path("app/terraform.tfstate"));
  const check = await drift(repository);
  expect([check.code, check.stack("app").reasons]).toEqual([2, ["its state is gone"]]);
  expect((await report(repository, ["sync"])).stack("app").state).toBe("held");
});

test("applies A again after another clone has applied B and reverted it", async () => {
  const namespace = await createNamespace("back");
  const backend = stateAt(`${temporaryDirectory()}/app.tfstate`);
  const app = (color: string): string => backend + configMap("app", namespace, `{ color = "${color}" }`);
  const first = createRepository({ "app/main.tf": app("A") });
  await converge(first);
  const second = first.clone();
  await converge(second);
  second.commit({ "app/main.tf": app("B") });
  await converge(second);
  second.git("revert", "--no-edit", "HEAD");

  first.git("pull", "--quiet", second.dir, "main");
  const synced = await report(first, ["sync"]);
  expect(synced).toMatchObject({ code: 0, ran: ["app"] });
  expect(synced.stack("app").reasons).toContain("its inputs have changed and changed back since the last sync");
  expect(await api(pathOf(namespace, "configmaps", "app"))).toMatchObject({ data: { color: "A" } });
});

test("follows the state of something that is no stack of the fleet", async () => {
  const file = `${temporaryDirectory()}/network.tfstate`;
  const other = createRepository({ "network/main.tf": stateAt(file) + note('"10.0.0.0/16"') });
  await converge(other);
  const read = `data "terraform_remote_state" "network" {\n  backend = "local"\n  config  = { path = "${file}" }\n}\n`;
  const repository = createRepository({
    "app/main.tf": BACKEND + read + note("data.terraform_remote_state.network.outputs.note"),
  });
  await converge(repository);
  expect((await report(repository, ["sync"])).ran).toEqual([]);
  other.commit({ "network/main.tf": stateAt(file) + note('"10.1.0.0/16"') });
  await converge(other);
  expect(await report(repository, ["sync"])).toMatchObject({ code: 0, ran: ["app"] });
  expect(repository.read("app/terraform.tfstate")).toContain("10.1.0.0/16");
});

test("notices on s3 an apply by hand, and takes its outputs to the stacks that read them", async () => {
  const s3 = await startS3();
  const config = s3.block("my app+1").replace('backend "s3"', "config =");
  const read = `data "terraform_remote_state" "app" {\n  backend = "s3"\n  ${config}\n}\n`;
  const app = (text: string) => ({ "app/main.tf": `terraform {\n  ${s3.block("my app+1")}\n}\n${note(text)}` });
  const repository = createRepository({
    "holdfast.yaml": "stacks: [{ match: app, apply: manual }]",
    ...app('"first"'),
    "web/main.tf": BACKEND + read + note("data.terraform_remote_state.app.outputs.note"),
  });
  expect((await report(repository, ["sync", "app", "web"], s3.env)).code).toBe(0);
  const quiet = await report(repository, ["sync"], s3.env);
  expect([quiet.ran, quiet.stack("app").unchecked]).toEqual([[], undefined]);
  const refused = await report(repository, ["sync"], { ...s3.env, AWS_SECRET_ACCESS_KEY: "mistyped" });
  expect(refused.stack("app").unchecked).toEqual(["its state: S3 answered with SignatureDoesNotMatch"]);

  repository.commit(app('"second"'));
  await tofu(repository, "app", ["init"], s3.env);
  await tofu(repository, "app", ["apply", "-auto-approve"], s3.env);
  const synced = await report(repository, ["sync"], s3.env);
  expect(synced.stack("app").reasons.join()).toContain("its state was written by someone else");
  expect(repository.read("web/terraform.tfstate")).toContain("second");
});

test("says so of a state that only the engine can read, and has `drift` and an overdue `sync` ask the engine", async () => {
  const s3 = await startS3();
  const { AWS_ACCESS_KEY_ID: id, AWS_SECRET_ACCESS_KEY: key, ...rest } = s3.env;
  const env = { ...rest, AWS_SHARED_CREDENTIALS_FILE: `${temporaryDirectory()}/credentials` };
  writeFileSync(env.AWS_SHARED_CREDENTIALS_FILE, `[default]\naws_access_key_id=${id}\naws_secret_access_key=${key}\n`);
  const settings = "stacks: [{ match: app, envFrom: { TF_VAR_color: echo turquoise } }]\n";
  const repository = createRepository({ "app/main.tf": `terraform {\n  ${s3.block("app")}\n}\n${note('"a"')}` });
  expect((await report(repository, ["sync"], env)).stack("app").unchecked).toEqual(["only a plan can check its state"]);
  expect(await drift(repository, [], env)).toMatchObject({ code: 0, planned: [] });
  await tofu(repository, "app", ["init"], env);
  await tofu(repository, "app", ["state", "rm", "terraform_data.note"], env);
  expect((await report(repository, ["sync"], env)).ran).toEqual([]);

  repository.commit({ "holdfast.yaml": "drift: { recheck: 0s }" });
  expect((await report(repository, ["sync"], env)).stack("app").reasons[0]).toMatch(
    /^its state was written by someone/,
  );
  repository.commit({ "holdfast.yaml": settings });
  expect((await report(repository, ["sync", "--force"], env)).stack("app").unchecked).toContain(
    "only a plan can check TF_VAR_color, which a command supplies",
  );
});

test("finds by an overdue plan that a module's version tag has moved", async () => {
  const library = createRepository({ "note/main.tf": note('"first"') });
  library.git("tag", "v1.4.2");
  const repository = createRepository({
    "app/main.tf": `${BACKEND}module "note" { source = "git::file://${library.dir}//note?ref=v1.4.2" }\n`,
  });
  expect((await report(repository, ["sync"])).stack("app").unchecked).toEqual([
    expect.stringContaining("version tags"),
  ]);
  library.commit({ "note/main.tf": note('"second"') });
  library.git("tag", "--force", "v1.4.2");
  repository.commit({ "holdfast.yaml": "drift: { recheck: 0s }" });
  expect((await report(repository, ["sync"])).stack("app").state).toBe("drifted");
});

test.each([
  ["a module", (source: string) => ({ "app/main.tf": `${BACKEND}module "note" { source = "${source}" }\n` })],
  [
    "a Terragrunt source",
    (source: string) => ({
      "app/terragrunt.hcl": `terraform { source = "${source}" }
remote_state {
  backend  = "local"
  generate = { path = "backend.tf", if_exists = "overwrite" }
  config   = { path = "\${get_terragrunt_dir()}/terraform.tfstate" }
}
`,
    }),
  ],
])("follows the branch of %s", async (_what, filesFor) => {
  const library = createRepository({ "note/main.tf": note('"first"') });
  const repository = createRepository(filesFor(`git::file://${library.dir}//note?ref=main`));
  await converge(repository);
  expect((await report(repository, ["sync"])).ran).toEqual([]);
  const commit = library.commit({ "note/main.tf": note('"second"') });
  const synced = await report(repository, ["sync"]);
  expect(synced).toMatchObject({ code: 0, ran: ["app"] });
  expect(synced.stack("app").reasons[0]).toMatch(new RegExp(`ref=main went from commit \\w+ to ${commit.slice(0, 7)}`));
  expect(repository.read("app/terraform.tfstate")).toContain("second");
  expect((await report(repository, ["sync"])).ran).toEqual([]);
});

test("says that an empty cluster is another one, and rebuilds it after one approval", async () => {
  const namespace = await createNamespace("rebuilt");
  const repository = createRepository({ "app/main.tf": BACKEND + configMap(namespace, "default") });
  await converge(repository);
  const { env } = await privateControlPlane();
  const held = await report(repository, ["sync"], env);
  expect([held.code, held.stack("app").state]).toEqual([2, "held"]);
  expect(held.stack("app").reasons.join()).toContain("If the cluster was rebuilt");
  expect((await repository.holdfast(["approve", String(held.stack("app").approval)], { env })).code).toBe(0);
  expect(await report(repository, ["sync"], env)).toMatchObject({ code: 0, ran: ["app"] });
});
