/** Holds `list` against the real Terragrunt's `find` and `run --all`. The engine is a stand-in that notes where it is called. */
import { describe, expect, test } from "vitest";
import { FILTER_VARIABLES } from "../../src/fleet/terragrunt/filters.ts";
import { fleetOf, moves, stackIn } from "../fleet/fixture.ts";
import { createRepository, engineEnv, type Files, succeed } from "../support/index.ts";

interface Listed {
  stacks: { path: string; dependsOn: string[]; leftOut?: true; error?: string }[];
}

const ENGINE = `#!/bin/sh
case $1 in
  -version | --version | version) echo "OpenTofu v1.11.5" ;;
  output) echo "{}" ;;
  apply) echo "\${PWD%%/.terragrunt-cache/*}" >> "$APPLIED" ;;
esac
`;
const unit = (path: string, config = ""): Files => ({
  [`${path}/terragrunt.hcl`]: config,
  [`${path}/main.tf`]: "locals {}\n",
});
const units = (configs: Record<string, string>): Files =>
  Object.assign({}, ...Object.entries(configs).map(([path, config]) => unit(path, config)));
const exclude = (condition: string, actions = '"all"', more = ""): string =>
  `exclude {\nif = ${condition}\nactions = [${actions}]\n${more}\n}\n`;
const feature = (name: string, value: string): string => `feature "${name}" {\ndefault = ${value}\n}\n`;
const after = (...paths: string[]): string => `dependencies {\npaths = ${JSON.stringify(paths)}\n}\n`;
const dependency = (path: string, more = ""): string =>
  `dependency "d" {\nconfig_path = ${path}\nskip_outputs = true\n${more}\n}\n`;
const include = (file: string, more = ""): string =>
  `include "root" {\npath = find_in_parent_folders("${file}")\n${more}\n}\n`;
const block = (type: string, name: string, source: string, more = ""): string =>
  `${type} "${name}" {\nsource = "${source}"\npath = "${name}"\n${more}\n}\n`;

const CHAIN = units({
  "net/vpc": "",
  "net/dns": "",
  "app/db": after("../../net/vpc"),
  "app/web": after("../db"),
  tools: "",
});
const FLAGS = units({
  off: feature("off", "true") + exclude("feature.off.value"),
  on: feature("on", "false") + exclude("feature.on.value"),
  "no-run": feature("idle", "true") + exclude("feature.idle.value", '"plan", "apply"', "no_run = true"),
  tier: feature("tier", '"dev"') + exclude('feature.tier.value != "prod"'),
  path: feature("upstream", '"on"') + dependency('"../${feature.upstream.value}"'),
  variable: exclude('get_env("SKIP", "false")'),
});

/** Terragrunt runs in `live`, if there is one. */
const FLEETS: [string, Files, NodeJS.ProcessEnv?][] = [
  ["feature flags", FLAGS],
  [
    "feature flags that the environment sets",
    FLAGS,
    { TG_FEATURE: "off=false,on=true,tier=prod,upstream=tier", SKIP: "1" },
  ],
  [
    "actions",
    units({
      all: exclude("true"),
      apply: exclude("true", '"apply"'),
      "but-output": exclude("true", '"all_except_output"'),
      destroy: exclude("true", '"destroy"'),
      never: exclude("false"),
      text: exclude('"true"'),
      behind: after("../all"),
    }),
  ],
  [
    "exclude_dependencies",
    units({
      a: "",
      b: after("../a"),
      c: after("../b") + exclude("true", '"all"', "exclude_dependencies = true"),
      d: "",
      e: after("../d") + exclude("true"),
    }),
  ],
  [
    "includes",
    {
      "off.hcl": feature("parked", "true") + exclude("feature.parked.value"),
      "order.hcl": after("../own"),
      ...units({
        inherited: include("off.hcl"),
        own: include("off.hcl") + exclude("false"),
        deep: include("off.hcl", 'merge_strategy = "deep"'),
        unmerged: include("off.hcl", 'merge_strategy = "no_merge"'),
        ordered: include("order.hcl") + after("../unmerged"),
        disabled: dependency('"../own"', "enabled = false"),
      }),
    },
  ],
  ["an excludes file", { ...CHAIN, ".terragrunt-excludes": "# parked\nnet/dns\ntools\n" }],
  ["filters that choose", { ...CHAIN, ".terragrunt-filters": "./net/**\n!name=dns\ntools\n" }],
  ["filters that only take away", { ...CHAIN, ".terragrunt-filters": "!./app/*\n" }],
  ["filters with dependencies", { ...CHAIN, ".terragrunt-filters": "web...\n" }],
  ["filters with dependents", { ...CHAIN, ".terragrunt-filters": "...^vpc\n" }],
  ["TG_FILTER beside a file", { ...CHAIN, ".terragrunt-filters": "tools\n" }, { TG_FILTER: "./net/**, !dns" }],
  ["directories in variables", CHAIN, { TG_QUEUE_INCLUDE_DIR: "app/*,tools", TG_QUEUE_EXCLUDE_DIR: "app/web" }],
  ["another filters file", { ...CHAIN, chosen: "!tools\n" }, { TG_FILTERS_FILE: "chosen" }],
  ["filters that intersect", { ...CHAIN, ".terragrunt-filters": "./app/** | !db\n" }],
  [
    "stack files",
    {
      ...unit("catalog/unit", `dependencies {\npaths = try(values.after, [])\n}\n${exclude("try(values.off, false)")}`),
      "catalog/pair/terragrunt.stack.hcl":
        block("unit", "one", "${get_repo_root()}/catalog/unit", "values = { after = values.after }") +
        block("unit", "two", "${get_repo_root()}/catalog/unit", 'values = { after = ["../one"] }'),
      "live/terragrunt.stack.hcl":
        'locals {\nfirst = "../vpc"\n}\n' +
        block("unit", "vpc", "../catalog/unit") +
        block("unit", "db", "../catalog/unit", "values = { after = [local.first] }") +
        block("unit", "parked", "../catalog/unit", "values = { off = true }") +
        block(
          "unit",
          "beside",
          "../catalog/unit",
          'no_dot_terragrunt_stack = true\nvalues = { after = ["../.terragrunt-stack/db"] }',
        ) +
        block("stack", "pair", "../catalog/pair", 'values = { after = ["../../../db"] }'),
      ...unit("live/plain", after("../beside")),
    },
  ],
];

test.concurrent.each(FLEETS)("%s", async (_, files, variables = {}) => {
  const repo = createRepository({ ...files, "engine.sh": ENGINE });
  const { stacks } = (await repo.holdfast<Listed>(["list", "--json"], { env: variables })).json;
  expect(stacks.filter(({ error }) => error)).toEqual([]);

  const prefix = "live/terragrunt.stack.hcl" in files ? "live/" : "";
  const env = engineEnv({ ...variables, TG_TF_PATH: repo.path("engine.sh"), APPLIED: repo.path(".git/applied") });
  const terragrunt = (...args: string[]): Promise<string> =>
    succeed("terragrunt", args, { cwd: repo.path(prefix), env });
  await terragrunt("run", "--all", "--non-interactive", "--no-auto-init", "--parallelism", "1", "--", "apply");
  const applied = repo
    .read(".git/applied")
    .trim()
    .split("\n")
    .map((path) => path.slice(repo.dir.length + 1));
  const running = stacks.filter(({ leftOut }) => !leftOut);
  expect(running.map(({ path }) => path).sort()).toEqual(applied.toSorted());
  for (const { path, dependsOn } of running) {
    for (const upstream of dependsOn) expect(applied.indexOf(upstream)).toBeLessThan(applied.indexOf(path));
  }

  repo.write({ ".terragrunt-filters": null, ".terragrunt-excludes": null });
  for (const name of FILTER_VARIABLES) delete env[name];
  const found: { type: string; path: string; dependencies?: string[] }[] = JSON.parse(
    await terragrunt("find", "--json", "--dependencies"),
  );
  const theirs = found
    .filter(({ type }) => type === "unit")
    .map(({ path, dependencies = [] }) => [prefix + path, dependencies.map((one) => prefix + one).sort()]);
  expect(Object.fromEntries(stacks.map(({ path, dependsOn }) => [path, dependsOn]))).toEqual(
    Object.fromEntries(theirs),
  );
});

describe("what only Terragrunt can tell", () => {
  test.each<[Files, string]>([
    [unit("app", exclude('run_cmd("echo", "true")')), "app/terragrunt.hcl:1: it is the output of a command"],
    [
      unit("app", feature("off", 'run_cmd("echo")') + exclude("feature.off.value")),
      "app/terragrunt.hcl:4: it is the output of a command",
    ],
    [
      { ...unit("app"), ".terragrunt-filters": "[main...HEAD]" },
      ".terragrunt-filters:1: only Terragrunt can answer this query",
    ],
  ])("makes a unit manual, and says why: %#", (files, reason) => {
    expect(fleetOf(files)).toMatchObject({
      stacks: [{ settings: { apply: "manual" } }],
      warnings: [expect.stringContaining(reason)],
    });
  });
});

test("mark_glob_as_read names inputs, and a feature's value counts only where it is set", () => {
  const files = { ...unit("app", 'locals {\nread = mark_glob_as_read("../config/*.yaml")\n}\n'), "config/a.yaml": "1" };
  expect(moves(files, { "config/b.yaml": "" })).toBe(true);
  expect(moves(files, { "config/b.txt": "" })).toBe(false);
  const inputs = (env: NodeJS.ProcessEnv): string[] =>
    stackIn(fleetOf(FLAGS, env), "on").inputs.map(({ name }) => name);
  expect(inputs({ TG_FEATURE: "on=false" })).toEqual([...inputs({}), "TG_FEATURE"]);
});

test("a unit that a flag excludes is left alone, fails if it is asked for and no engine runs, and is applied once the flag is off", async () => {
  const config = (off: boolean): string =>
    feature("off", `${off}`) + exclude("feature.off.value", '"plan", "apply"', "no_run = true");
  const repo = createRepository({
    "app/terragrunt.hcl": config(true),
    "app/main.tf": 'resource "terraform_data" "x" {}\n',
  });
  expect((await repo.holdfast(["sync", "--json"])).json).toMatchObject({ stacks: [{ state: "manual" }] });
  expect((await repo.holdfast(["sync", "app", "--json"])).json).toMatchObject({
    stacks: [{ state: "failed", reasons: [expect.stringContaining("no engine ran the plan")] }],
  });
  repo.commit({ "app/terragrunt.hcl": config(false) });
  expect((await repo.holdfast(["sync", "--json"])).json).toMatchObject({ stacks: [{ state: "converged" }] });
});

test("a sync under TG_FILTER applies only the units that it chooses", async () => {
  const repo = createRepository(units({ a: "", b: "" }));
  const { json } = await repo.holdfast(["sync", "--json"], { env: { TG_FILTER: "./a" } });
  expect(json).toMatchObject({ stacks: [{ state: "converged", ran: true }, { state: "manual" }] });
});
