/** Reads the subcharts of a chart on disk. A release stores nothing of them. */
import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { childrenOnDisk } from "../git/disk.ts";
import { firstGoDocument } from "./go-yaml.ts";
import { filesOf, type LocalChart, textOf } from "./helm-chart.ts";
import { textAt, valueAt } from "./values.ts";

const RENDERED = /^(templates\/|values\.yaml$)/;

/** The `file://` dependencies of a chart's directory, each with its own directory. */
export function localDependencies(chart: string): { name: string; directory: string }[] {
  const listed = ["Chart.yaml", "requirements.yaml"].flatMap(
    (file) => valueAt(firstGoDocument(textOf(chart, file)), ["dependencies"]) ?? [],
  );
  return listed.flatMap((dependency) => {
    const [name, path] = [
      textAt(dependency, "name"),
      /^file:\/\/(.+)/.exec(textAt(dependency, "repository") ?? "")?.[1],
    ];
    return name && path ? [{ name, directory: resolve(chart, path) }] : [];
  });
}

/** The dependencies that were edited after they were packed into `charts/`. The provider packs only what is missing. */
export async function stalePackages(chart: string): Promise<string[]> {
  const stale: string[] = [];
  for (const { name, directory } of localDependencies(chart)) {
    const archives = childrenOnDisk(join(chart, "charts")).filter(
      (file) => file.startsWith(name) && /^-v?\d.*\.tgz$/.test(file.slice(name.length)),
    );
    if (archives.length === 0 || !existsSync(directory)) continue;
    const isCurrent = (packed: Map<string, string>): boolean =>
      [...new Set([...packed.keys(), ...filesOf(directory)])]
        .filter((file) => RENDERED.test(file))
        .every((file) => (packed.get(file) ?? "") === textOf(directory, file));
    const packages = await Promise.all(archives.map((file) => unpack(join(chart, "charts", file))));
    if (!packages.some(isCurrent)) stale.push(name);
  }
  return stale;
}

/** The text of the templates in a chart's `charts/`, packed or not. */
export async function subchartTemplates({ path, form }: LocalChart): Promise<string[]> {
  const isTemplate = (file: string): boolean => /(^|\/)templates\//.test(file);
  const inArchive = async (archive: string): Promise<string[]> =>
    [...(await unpack(archive))].flatMap(([file, text]) => (isTemplate(file) ? [text] : []));
  if (form === "archive") return inArchive(path);
  const texts = filesOf(path)
    .filter((file) => file.startsWith("charts/"))
    .map((file) =>
      file.endsWith(".tgz") ? inArchive(join(path, file)) : isTemplate(file) ? [textOf(path, file)] : [],
    );
  return (await Promise.all(texts)).flat();
}

/** By their names within the chart. Helm itself reports an archive that is broken. */
async function unpack(file: string): Promise<Map<string, string>> {
  const { list } = await import("tar");
  const texts = new Map<string, string>();
  await list({
    file,
    onReadEntry(entry) {
      const chunks: Buffer[] = [];
      entry.on("data", (chunk) => chunks.push(chunk));
      entry.on("end", () => texts.set(entry.path.replace(/^[^/]*\//, ""), Buffer.concat(chunks).toString()));
    },
  }).catch(() => undefined);
  return texts;
}
