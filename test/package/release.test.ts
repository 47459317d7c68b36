import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { PROJECT } from "../../lab/build.ts";
import type { Outcome } from "../../lab/program.ts";
import manifest from "../../package.json" with { type: "json" };
import { helm } from "../chart/install.ts";
import { engineEnv, run, temporaryDirectory, writeFiles } from "../support/index.ts";

const WORKFLOW = ".github/workflows/release.yml";
const { version } = manifest;
const read = (file: string): string => readFileSync(join(PROJECT, file), "utf8");

function checkout(): string {
  const directory = temporaryDirectory();
  for (const path of ["package.json", "charts"])
    cpSync(join(PROJECT, path), join(directory, path), { recursive: true });
  return directory;
}

/** Runs one of the workflow's own scripts, as a runner would. */
function runStep(job: string, id: string, cwd: string, env: NodeJS.ProcessEnv = {}): Promise<Outcome> {
  const steps: { id?: string; run?: string }[] = parse(read(WORKFLOW)).jobs[job].steps;
  const script = steps.find((step) => step.id === id)?.run ?? "false";
  const given = { GITHUB_REF_NAME: `v${version}`, GITHUB_OUTPUT: "output", REGISTRY: "example.com/team", ...env };
  return run("bash", ["-e", "-c", script], { cwd, env: engineEnv(given) });
}

test("the release workflow passes actionlint", async () => {
  expect(await run("actionlint", [WORKFLOW], { cwd: PROJECT, env: engineEnv() })).toMatchObject({
    code: 0,
    stdout: "",
  });
});

test("a release goes ahead when the tag, the package and the chart agree", async () => {
  const directory = checkout();
  expect(await runStep("check", "versions", directory)).toMatchObject({ code: 0 });
  expect(readFileSync(join(directory, "output"), "utf8")).toBe(`version=${version}\nhost=example.com\n`);
});

test.each<[string, NodeJS.ProcessEnv, string?]>([
  ["package.json's version", { GITHUB_REF_NAME: "v99.0.0" }],
  ["Chart.yaml's version", {}, `version: 0.0.1\nappVersion: ${version}\n`],
  ["Chart.yaml's appVersion", {}, `version: ${version}\nappVersion: 0.0.1\n`],
  ["IMAGE_REGISTRY", { REGISTRY: "" }],
])("a release stops if %s is wrong", async (culprit, env, chart) => {
  const directory = checkout();
  if (chart) writeFiles(directory, { "charts/holdfast/Chart.yaml": chart });
  const stdout = expect.stringContaining(culprit);
  expect(await runStep("check", "versions", directory, env)).toMatchObject({ code: 1, stdout });
});

test("the released chart runs the released image by default", async () => {
  const directory = checkout();
  expect(await runStep("chart", "pack", directory)).toMatchObject({ code: 0 });
  expect(await helm(["template", join(directory, `holdfast-${version}.tgz`)])).toContain(
    `image: "example.com/team/holdfast:${version}"`,
  );
});

test("the Dockerfile names the engines and the Node that the image's tests put in their place", () => {
  const dockerfile = read("Dockerfile");
  expect(read("lab/environment.yml")).toContain(`opentofu=${/TOFU_VERSION=(.+)/.exec(dockerfile)?.[1]}`);
  expect(read("lab/environment.yml")).toContain(`terragrunt=${/TERRAGRUNT_VERSION=(.+)/.exec(dockerfile)?.[1]}`);
  expect(read("test/environments/new-node.yml")).toContain(`nodejs=${/FROM node:(\d+)/.exec(dockerfile)?.[1]}`);
});
