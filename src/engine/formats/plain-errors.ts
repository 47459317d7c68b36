/** Reads the errors that an engine prints without `-json`, as `init` does under Terragrunt or in an old release. */
import type { Diagnostic } from "./output.ts";

/** Terragrunt repeats the engine's errors in one of its own, indented, so those are not matched. */
const BLOCK_START = /^(?=Error: |Warning: |terragrunt: )/m;
const PLACE = /^ +on (.+) line (\d+)(?:, in .+)?:$/;
const SOURCE_LINE = /^ *\d+: (.*)$/;
const ADDRESS = /^ +with (.+),$/;

/** Those that name a file and a line. */
export function locatedErrorsIn(stderr: string): Diagnostic[] {
  return stderr.split(BLOCK_START).flatMap((block) => {
    const [heading = "", ...lines] = block.split("\n");
    const first = (pattern: RegExp): string[] => lines.map((line) => pattern.exec(line)).find(Boolean) ?? [];
    const [, filename, line] = first(PLACE);
    if (!heading.startsWith("Error: ") || filename === undefined) return [];
    const [, code] = first(SOURCE_LINE);
    return {
      severity: "error",
      summary: heading.slice("Error: ".length),
      detail: lines.filter((one) => ![PLACE, SOURCE_LINE, ADDRESS].some((pattern) => pattern.test(one))).join("\n"),
      address: first(ADDRESS)[1],
      range: { filename, start: { line: Number(line) } },
      snippet: code === undefined ? undefined : { code },
    };
  });
}
