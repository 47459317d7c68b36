import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { PROJECT } from "../../lab/build.ts";
import { referencePages } from "../../scripts/reference.ts";
import { parseSettings } from "../../src/fleet/settings/load.ts";
import { settingsSchema } from "../../src/fleet/settings/schema.ts";
import { data, inCluster } from "../reconcile/fleets.ts";
import {
  api,
  cliPath,
  createNamespace,
  createRepository,
  engineEnv,
  lab,
  succeed,
  temporaryDirectory,
  writeFiles,
} from "../support/index.ts";

const read = (path: string) => readFileSync(join(PROJECT, path), "utf8");
const pages = [
  "README.md",
  ...readdirSync(join(PROJECT, "docs")).flatMap((name) => (name.endsWith(".md") ? [`docs/${name}`] : [])),
];
const yamlIn = (page: string) => [...read(page).matchAll(/^```yaml\n(.*?)^```/gms)].map(([, text = ""]) => text);

test("the reference is what `npm run docs` would write", () => {
  for (const [path, text] of Object.entries(referencePages())) expect(read(path), path).toBe(text);
});

const proseOf = (page: string) => read(page).replace(/^```.*?^```/gms, "");

/** The links from a page to the project's own files. */
const linksIn = (page: string) =>
  [...proseOf(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]+))?\)/g)].map(([, path, anchor]) => ({
    page,
    file: path ? join(dirname(page), path) : page,
    anchor,
  }));

/** The anchors that GitHub gives a page's headings. It numbers a repeated one. */
function anchorsIn(page: string): string[] {
  const slugs = [...proseOf(page).matchAll(/^#+ (.*)/gm)].map(([, heading = ""]) =>
    heading
      .replace(/\]\([^)]*\)/g, "")
      .toLowerCase()
      .replace(/[^\p{L}\p{N}_ -]/gu, "")
      .replaceAll(" ", "-"),
  );
  return slugs.map((slug, index) => {
    const earlier = slugs.slice(0, index).filter((other) => other === slug).length;
    return earlier === 0 ? slug : `${slug}-${earlier}`;
  });
}

test("every link leads to a file and a heading, and the README leads to every page", () => {
  const broken = [...pages, "CHANGELOG.md", "CONTRIBUTING.md"]
    .flatMap(linksIn)
    .filter(({ file, anchor }) => !existsSync(join(PROJECT, file)) || (anchor && !anchorsIn(file).includes(anchor)));
  expect(broken).toEqual([]);
  expect(linksIn("README.md").map(({ file }) => file)).toEqual(expect.arrayContaining(pages.slice(1)));
});

test("every message on the troubleshooting page is in the source", () => {
  const source = readdirSync(join(PROJECT, "src"), { recursive: true, encoding: "utf8" })
    .filter((name) => name.endsWith(".ts"))
    .map((name) => read(`src/${name}`))
    .join("\n");
  const messages = [...read("docs/troubleshooting.md").matchAll(/^### `?(.*?)`?$/gm)].map(([, text = ""]) => text);
  expect(messages.length).toBeGreaterThan(20);
  expect(messages.filter((message) => !source.includes(message))).toEqual([]);
});

test("every example of settings is valid", () => {
  const isSettings = (text: string) =>
    !/^---$/m.test(text) && Object.keys(parse(text)).every((key) => key in settingsSchema.shape);
  const examples = pages
    .filter((page) => page !== "docs/chart.md")
    .flatMap(yamlIn)
    .filter(isSettings);
  expect(examples.length).toBeGreaterThan(5);
  for (const text of examples) expect(() => parseSettings(text), text).not.toThrow();
});

const [woodpecker, actions, gitlab] = yamlIn("docs/ci.md").map((text) => parse(text));

test.each([
  ["Woodpecker", woodpecker.steps[0].commands.join("\n"), "KUBECONFIG_TEXT"],
  ["Actions", actions.jobs.sync.steps[1].run, "KUBECONFIG_TEXT"],
  ["GitLab", gitlab.sync.script.join("\n"), "KUBECONFIG"],
])("the commands of the %s pipeline sync a shallow clone", async (_system, script, secret) => {
  const namespace = await createNamespace();
  const clone = createRepository({
    "holdfast.yaml": `ledger: { kubernetes: { namespace: ${namespace} } }`,
    "a/main.tf": inCluster(namespace) + data("one"),
  }).clone("--depth=1");
  const bin = temporaryDirectory();
  writeFiles(bin, { holdfast: `#!/bin/sh\nexec "${process.execPath}" "${cliPath()}" "$@"` });
  const { kubeconfig } = lab.cluster;
  const secrets = {
    KUBECONFIG: undefined,
    KUBE_CONFIG_PATH: undefined,
    [secret]: secret === "KUBECONFIG" ? kubeconfig : readFileSync(kubeconfig, "utf8"),
  };
  const output = await succeed("sh", ["-ec", script], {
    cwd: clone.dir,
    env: engineEnv({ ...secrets, CI: "true", PATH: `${bin}:${engineEnv().PATH}` }),
  });
  expect(output).toContain("1 converged");
  expect(await api(`/api/v1/namespaces/${namespace}/secrets/tfstate-default-state`)).toMatchObject({
    data: { tfstate: expect.any(String) },
  });
});
