import { chmodSync, lstatSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { expect, it } from "vitest";
import { parseSettings } from "../../src/fleet/settings/load.ts";
import type { CheckResult } from "../../src/rules/check.ts";
import { writeChanges } from "../../src/rules/write.ts";
import { createRepository, holdfast, succeed } from "../support/index.ts";
import { resource } from "./sweep.ts";

const SETTINGS = "rules:\n  - preset: kyverno-ndots\n  - preset: goldilocks\n";
const JOB = resource("kubernetes_job", "a = 1");
const NAMESPACE = resource("kubernetes_namespace", "a = 1");

const places = ({ violations }: CheckResult): string[] =>
  violations.map(({ rule, file, line }) => `${rule} ${file}:${line}`);

it("checks every tracked file, fixes them, and then finds nothing", async () => {
  const repo = createRepository({
    "holdfast.yaml": SETTINGS,
    "stacks/a/main.tf": `\n${JOB}`,
    "modules/m/main.tofu": NAMESPACE,
  });
  repo.write({ "stacks/a/scratch.tf": JOB });
  const found = await repo.holdfast<CheckResult>(["check", "--json"]);
  expect(found.code).toBe(2);
  expect(found.json.violations).toMatchObject([
    { rule: "goldilocks", file: "modules/m/main.tofu", line: 1, address: "kubernetes_namespace.x" },
    { rule: "kyverno-ndots", file: "stacks/a/main.tf", line: 2, address: "kubernetes_job.x" },
  ]);
  expect(await repo.holdfast(["fix"])).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/fixed +goldilocks +1 resource in 1 file/),
  });
  expect(await repo.holdfast(["check"])).toMatchObject({ code: 0, stdout: "No violations of 2 rules in 2 files.\n" });
  expect(await repo.holdfast(["fix"])).toMatchObject({ code: 0, stdout: "Nothing to fix.\n" });
  expect(repo.read("stacks/a/scratch.tf")).toBe(JOB);
});

it("takes file names as a commit hook passes them, and single rules", async () => {
  const repo = createRepository({
    "holdfast.yaml": SETTINGS,
    "a/main.tf": JOB + NAMESPACE,
    "b/main.tf": JOB,
    "README.md": "",
  });
  const check = async (...args: string[]): Promise<string[]> =>
    places((await repo.holdfast<CheckResult>(["--json", ...args])).json);
  expect(await check("-C", "b", "check", "main.tf", "../README.md")).toEqual(["kyverno-ndots b/main.tf:1"]);
  expect(await check("check", "--rule", "goldilocks", "a")).toEqual(["goldilocks a/main.tf:4"]);
  expect(await check("check", "holdfast.yaml")).toHaveLength(3);
  expect(await repo.holdfast(["check", "--rule", "goldilock"])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("did you mean goldilocks?"),
  });
  expect(await repo.holdfast(["fix", "c/main.tf"])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("c/main.tf does not exist"),
  });
});

it("prints a patch with which git apply gives what fix gives", async () => {
  const files = {
    "infra/holdfast.yaml": SETTINGS,
    'infra/a b/größe "1".tf': JOB.trimEnd(),
    "infra/crlf/main.tf": `\uFEFF${JOB.replaceAll("\n", "\r\n")}`,
    "infra/line/main.tf": 'resource "kubernetes_job" "x" {}',
  };
  const repo = createRepository(files);
  chmodSync(repo.path("infra/line/main.tf"), 0o755);
  repo.commit();
  const copy = repo.clone();
  const { code, stdout } = await repo.holdfast(["-C", "infra", "fix", "--dry-run"]);
  expect([code, repo.git("status", "--porcelain")]).toEqual([2, ""]);
  await succeed("git", ["apply"], { cwd: copy.path("infra"), input: stdout });
  await repo.holdfast(["-C", "infra", "fix"]);
  expect(repo.git("diff", "--numstat").trim().split("\n")).toHaveLength(3);
  expect(copy.git("diff")).toBe(repo.git("diff"));
});

it("gives a dry run's lines as the files have them, and says where its patch applies", async () => {
  const excused = resource("kubernetes_job", "# holdfast:ignore kyverno-ndots", "y");
  const repo = createRepository({ "holdfast.yaml": SETTINGS, "a/main.tf": JOB + excused, "b/main.tf": "" });
  const { json } = await repo.holdfast<CheckResult>(["fix", "--dry-run", "--json"]);
  expect(places(json)).toEqual(["kyverno-ndots a/main.tf:1", "kyverno-ndots a/main.tf:4"]);
  const { stderr } = await repo.holdfast(["-C", "b", "fix", "--dry-run"]);
  expect(stderr).toMatch(/^a\/main.tf:4: .*Apply the patch in /s);
});

it("checks a file once, from however many directories it is linked", async () => {
  const outside = { symlink: createRepository({ "job.tf": JOB }).path("job.tf") };
  const inside = { symlink: "../z/job.tf" };
  const links = { "a/in.tf": inside, "a/out.tf": outside, "b/in.tf": inside, "b/out.tf": outside };
  const repo = createRepository({ "holdfast.yaml": SETTINGS, "z/job.tf": JOB, ...links });
  const { json } = await repo.holdfast<CheckResult>(["check", "--json"]);
  expect(places(json)).toEqual(["kyverno-ndots z/job.tf:1", "kyverno-ndots a/out.tf:1"]);
});

it("writes a file once through its symlinks, and keeps its mode", async () => {
  const link = { symlink: "../shared/job.hcl" };
  const repo = createRepository({
    "holdfast.yaml": SETTINGS,
    "shared/job.hcl": JOB,
    "a/job.tf": link,
    "b/job.tf": link,
  });
  chmodSync(repo.path("shared/job.hcl"), 0o640);
  const { json } = await repo.holdfast(["fix", "--json"]);
  expect(json).toMatchObject({ violations: [], fixed: [{ file: "shared/job.hcl" }], files: ["shared/job.hcl"] });
  expect(repo.read("a/job.tf").match(/ignore_changes/g)).toHaveLength(1);
  expect(lstatSync(repo.path("a/job.tf")).isSymbolicLink()).toBe(true);
  expect(statSync(repo.path("shared/job.hcl")).mode & 0o777).toBe(0o640);
  expect(readdirSync(repo.path("shared"))).toEqual(["job.hcl"]);
});

it("fixes the other files when one does not parse, is not UTF-8 or lies outside the repository", async () => {
  const outside = createRepository({ "job.tf": JOB });
  const repo = createRepository({
    "holdfast.yaml": SETTINGS,
    "a.tf": JOB,
    "b.tf": `${JOB}x {`,
    "c.tf": "",
    "d.tf": { symlink: outside.path("job.tf") },
  });
  const latin = Buffer.from(`# größe\n${JOB}`, "latin1");
  writeFileSync(repo.path("c.tf"), latin);
  const { code, json } = await repo.holdfast(["fix", "--json"]);
  expect(code).toBe(1);
  expect(json).toMatchObject({
    files: ["a.tf"],
    errors: [{ file: "b.tf", line: 4 }],
    violations: [
      { reason: expect.stringContaining("not UTF-8") },
      { file: "d.tf", reason: "the file is not part of this repository" },
    ],
  });
  expect([readFileSync(repo.path("c.tf")), outside.read("job.tf")]).toEqual([latin, JOB]);
});

it("names a symlink that dangles or loops, and fixes the other files", async () => {
  const repo = createRepository({
    "holdfast.yaml": SETTINGS,
    "a.tf": JOB,
    "dangles.tf": { symlink: "shared/gone.tf" },
    "loops.tf": { symlink: "loops.tf" },
  });
  const { code, json } = await repo.holdfast(["fix", "--json"]);
  expect(code).toBe(1);
  expect(json).toMatchObject({
    files: ["a.tf"],
    errors: [
      { file: "dangles.tf", message: "it is a symlink to shared/gone.tf, which does not exist" },
      { file: "loops.tf", message: "loops.tf is a symlink loop" },
    ],
  });
});

it("writes nothing if a file has changed since it was read", async () => {
  const repo = createRepository({ "a.tf": "a", "b.tf": "edited meanwhile" });
  const changes = ["a", "b"].map((name) => ({ path: `${name}.tf`, before: name, after: "new" }));
  await expect(writeChanges(repo.dir, changes)).rejects.toThrow("b.tf changed while it was being fixed");
  expect(repo.git("status", "--porcelain", "--ignored")).toBe("");
});

it("reports in SARIF, with paths from the top of the repository", async () => {
  const repo = createRepository({
    "infra/holdfast.yaml": SETTINGS,
    "infra/a b/main.tf": `\n${JOB}`,
    "infra/c.tf": "}",
  });
  const { code, json } = await holdfast(["check", "--sarif"], { cwd: repo.path("infra") });
  const physicalLocation = { artifactLocation: { uri: "infra/a%20b/main.tf" }, region: { startLine: 2 } };
  const fullDescription = { text: "ignore_changes must cover $pod.dns_config." };
  expect(code).toBe(1);
  expect(json).toMatchObject({
    version: "2.1.0",
    runs: [
      {
        tool: {
          driver: {
            rules: [{ id: "kyverno-ndots", fullDescription }, { id: "goldilocks" }, { id: "holdfast:syntax" }],
          },
        },
        results: [
          { ruleId: "kyverno-ndots", level: "error", locations: [{ physicalLocation }] },
          { ruleId: "holdfast:syntax", message: { text: 'this "}}" closes no block' } },
        ],
      },
    ],
  });
});

it.each([
  ["- { id: a, match: { type: t } }", "holdfast.yaml:2: rules[0]: a rule needs ignoreChanges or set"],
  ["- { id: a, ignoreChanges: [b] }", "a rule needs match.type"],
  ["- { id: a, match: { type: t }, ignoreChanges: ['labels.a/b'] }", "rules[0].ignoreChanges[0]: expected a path"],
  ["- id: a\n  match: { type: t }\n  set:\n    'a[': 1", "holdfast.yaml:5:"],
  ["- preset: keel\n- preset: keel", "holdfast.yaml:3: rules[1]: another rule has the id keel"],
  ["- preset: goldilock", "did you mean goldilocks?"],
  ["- preset: autoscaled-replicas", "which workloads are autoscaled"],
])("refuses the rule %j", (rules, message) => {
  expect(() => parseSettings(`rules:\n${rules}`)).toThrow(message);
});
