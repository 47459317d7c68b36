/** Compares a chart on disk with the copy in a release. The provider looks only at a chart's version. */
import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import { canonicalJson } from "../base/digest.ts";
import { unlessBug } from "../base/errors.ts";
import { isObject } from "../base/json.ts";
import { childrenOnDisk } from "../git/disk.ts";
import { firstGoDocument, parseGoYaml } from "./go-yaml.ts";
import { overlay } from "./helm-arguments.ts";
import type { History } from "./helm-history.ts";
import { helmIgnores, ignoredPaths } from "./helm-ignore.ts";
import type { Release } from "./helm-release.ts";
import { isEmpty, textAt, valueAt } from "./values.ts";

/** The files of tools, such as those that Terragrunt adds to its copy of a chart; what Helm never reads; the README. */
const NOT_CONTENT = ["(^|/)[.](terra|git|helmignore|DS_Store)", "^templates/[.]", "^README"];
const IS_NOT_CONTENT = new RegExp(NOT_CONTENT.join("|"));
/** Helm keeps these apart from a chart's files, or never upgrades them. */
const NOT_STORED = /^((Chart|requirements)\.(yaml|lock)|values\.(yaml|schema\.json))$|^(charts|crds)\//;
const BYTE_ORDER_MARK = Buffer.from("\uFEFF");

export interface LocalChart {
  /** Absolute. */
  path: string;
  form: "directory" | "archive";
  /** Its path is the release's `repository` and `chart` together. */
  inRepository: boolean;
}

/** The chart of a release with these arguments, if it is on disk. `working` is where the engine runs. */
export function localChartOf(values: unknown, working: string): LocalChart | undefined {
  const [chart, repository = ""] = [textAt(values, "chart"), textAt(values, "repository")];
  if (chart === undefined) return undefined;
  const inRepository = repository !== "" && !/^\/|:\/\//.test(repository) && !chart.includes("/");
  const path = resolve(working, inRepository ? repository : "", chart);
  if (existsSync(join(path, "Chart.yaml"))) return { path, form: "directory", inRepository };
  return path.endsWith(".tgz") && existsSync(path) ? { path, form: "archive", inRepository } : undefined;
}

/** The files that were edited, added or deleted since the release was deployed. Subcharts are not looked at. */
export function editedFiles(chart: LocalChart, { applied, latest }: History, values: unknown): string[] {
  if (chart.form === "archive") return [];
  // Someone may have deployed the edit by hand.
  const edited = differingFiles(chart, latest, values);
  return edited.length === 0 || latest === applied ? edited : differingFiles(chart, applied, values);
}

/** By name, the defaults of the charts that lie unpacked in `charts/`. Helm stores only those that `Chart.yaml` lists. */
export function subchartDefaults(chart: string): Record<string, unknown> {
  const read = (directory: string, name: string): unknown => firstGoDocument(textOf(directory, name));
  const directories = childrenOnDisk(join(chart, "charts")).map((name) => join(chart, "charts", name));
  return Object.fromEntries(
    directories.flatMap((directory) => {
      const name = textAt(read(directory, "Chart.yaml"), "name");
      return name ? [[name, overlay(subchartDefaults(directory), read(directory, "values.yaml") ?? {})]] : [];
    }),
  );
}

/** Whether the description of a release with these arguments ends in what `sha1` gives. */
export function hasChecksum(values: unknown): boolean {
  return /\b[\da-f]{40}$/.test(textAt(values, "description") ?? "");
}

/** Whether a release lacks parts of this chart, so that only a rendering shows an edit. */
export function hasUnstoredParts({ path, form }: LocalChart): boolean {
  return form === "archive" || existsSync(join(path, "charts"));
}

/** Regular expressions for the files that a checksum of the chart should leave out. */
export function pathsToSkip({ path }: LocalChart, values: unknown): string[] {
  // These are written while the plan is made, so the apply would find another checksum.
  const fetched = valueAt(values, ["dependency_update"]) === true ? ["^charts/[^/]*tgz$", "^Chart[.]lock$"] : [];
  const isModule = readdirSync(path).some((name) => name.endsWith(".tf"));
  return [
    ...NOT_CONTENT,
    ...fetched,
    ...(isModule ? ["[.]tfstate"] : []),
    ...ignoredPaths(textOf(path, ".helmignore")),
  ];
}

/** Whether a manifest differs from two renderings in something that they agree on. The rest is random. */
export function differsSteadily(stored: unknown, first: unknown, second: unknown): boolean {
  if (canonicalJson([stored]) === canonicalJson([first])) return false;
  const all = [stored, first, second];
  const areLists = all.every((one) => Array.isArray(one) && one.length === (stored as unknown[] | undefined)?.length);
  // Chance decides a value, and not whether there is one.
  if (!areLists && !all.every(isObject))
    return typeof stored !== typeof first || typeof first === "object" || first === second;
  return Object.keys(Object.assign({}, ...all)).some((key) =>
    differsSteadily(valueAt(stored, [key]), valueAt(first, [key]), valueAt(second, [key])),
  );
}

function differingFiles(chart: LocalChart, release: Release, values: unknown): string[] {
  const { metadata, files } = release.chart;
  const readsFiles = release.templates.some((template) => template.includes(".Files"));
  const matters = (name: string): boolean =>
    (readsFiles || name.startsWith("templates/")) && !IS_NOT_CONTENT.test(name) && !NOT_STORED.test(name);
  const onDisk = new Set(filesOf(chart.path));
  const differing = [...new Set([...onDisk, ...files.keys()])]
    .filter(matters)
    .filter((name) => !onDisk.has(name) || files.get(name) !== bytesOf(join(chart.path, name)).toString("base64"));

  const compare = (name: string, isSame: (declared: unknown) => boolean): void => {
    try {
      if (!isSame(parseGoYaml(onDisk.has(name) ? textOf(chart.path, name) : "", name)[0])) differing.push(name);
    } catch (error) {
      unlessBug(error);
      // Helm reads some YAML that is not valid. Then only a checksum can show that the file is the one deployed.
      if (!hasChecksum(values)) differing.push(name);
    }
  };
  compare("Chart.yaml", (declared) =>
    ["name", "appVersion"].every((key) => isSameScalar(valueAt(declared, [key]), valueAt(metadata, [key]))),
  );
  // Otherwise Helm stores the defaults merged with others.
  if (valueAt(values, ["reuse_values"]) !== true && isEmpty(valueAt(metadata, ["dependencies"])))
    compare("values.yaml", (defaults) => canonicalJson(defaults ?? {}) === canonicalJson(release.values.chart ?? {}));
  return differing.sort();
}

/** Helm stores an unquoted `appVersion: 1.10` as a string. */
function isSameScalar(declared: unknown, stored: unknown): boolean {
  return typeof declared === "number" ? declared === Number(stored) : String(declared ?? "") === String(stored ?? "");
}

/** The names of the files that Helm reads from a chart's directory. */
export function filesOf(chart: string): string[] {
  return filesIn(chart, "", helmIgnores(textOf(chart, ".helmignore")));
}

/** Like Helm, it follows links. */
function filesIn(chart: string, prefix: string, isIgnored: ReturnType<typeof helmIgnores>): string[] {
  return readdirSync(join(chart, prefix)).flatMap((entry) => {
    const name = prefix + entry;
    const isDirectory = statSync(join(chart, name), { throwIfNoEntry: false })?.isDirectory();
    if (IS_NOT_CONTENT.test(name) || isDirectory === undefined || isIgnored(name, isDirectory)) return [];
    return isDirectory ? filesIn(chart, `${name}/`, isIgnored) : [name];
  });
}

function bytesOf(file: string): Buffer {
  const bytes = readFileSync(file);
  return bytes.subarray(bytes.subarray(0, 3).equals(BYTE_ORDER_MARK) ? 3 : 0);
}

/** Empty for a file that the chart does not have. */
export function textOf(chart: string, name: string): string {
  return existsSync(join(chart, name)) ? bytesOf(join(chart, name)).toString() : "";
}
