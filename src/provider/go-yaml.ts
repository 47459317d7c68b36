import { parseAllDocuments, type Tags } from "yaml";
import { UserError } from "../base/errors.ts";
import { dataOf } from "../base/yaml.ts";

/** One value for each document. Helm and kubectl read YAML 1.1 (`yes`, `0644`), but without its dates and base 60. */
export function parseGoYaml(text: string, what: string): unknown[] {
  const customTags = (tags: Tags): Tags =>
    tags.filter((tag) => typeof tag === "string" || !(tag.tag.endsWith(":timestamp") || tag.format === "TIME"));
  const options = { version: "1.1", customTags, uniqueKeys: false, logLevel: "error" } as const;
  const documents = [...parseAllDocuments(text, options)].map((document) => dataOf(document, 10_000));
  if (documents.includes(undefined)) throw new UserError(`${what} is not valid YAML`);
  return documents;
}

/** For a text that a provider has read. `undefined` where its parser is more lenient than this one. */
export function firstGoDocument(text: string): unknown {
  try {
    return parseGoYaml(text, "the text")[0];
  } catch {
    return undefined;
  }
}
