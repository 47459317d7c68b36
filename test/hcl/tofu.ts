/** The real engine as an oracle. One process judges a whole batch. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { engineEnv, run, succeed, temporaryDirectory, writeFiles } from "../support/index.ts";

/** What `tofu fmt` makes of each text, or nothing where it rejects the syntax. */
export async function formatAll(texts: readonly string[]): Promise<(string | undefined)[]> {
  const cwd = temporaryDirectory();
  writeFiles(cwd, Object.fromEntries(texts.map((text, index) => [`${index}.tf`, text])));
  const { stderr } = await run("tofu", ["fmt", "-no-color", "-list=false"], { cwd, env: engineEnv() });
  const rejected = new Set([...stderr.matchAll(/^ {2}on (\d+)\.tf line/gm)].map(([, index]) => Number(index)));
  return texts.map((_, index) => (rejected.has(index) ? undefined : readFileSync(join(cwd, `${index}.tf`), "utf8")));
}

/** Each expression's value by `tofu console` in a list of one, or an empty list for an error. */
export async function consoleValues(expressions: readonly string[], declarations: string): Promise<unknown[][]> {
  const cwd = temporaryDirectory();
  const all = expressions.map((expression) => `try([jsonencode(${expression})], []),\n`).join("");
  writeFiles(cwd, { "main.tf": `${declarations}\nlocals {\nall = [\n${all}]\n}\n` });
  const output = await succeed("tofu", ["console"], {
    cwd,
    env: engineEnv(),
    input: "base64encode(jsonencode(local.all))",
  });
  const results = JSON.parse(Buffer.from(JSON.parse(output), "base64").toString()) as string[][];
  return results.map((result) => result.map((json) => JSON.parse(json)));
}
