import { posix } from "node:path";
import manifest from "../../package.json" with { type: "json" };
import { sha256 } from "../base/digest.ts";
import type { CheckResult } from "./check.ts";
import type { Rule } from "./rule.ts";

/** No rule can have this id, since it is not a valid one. */
const SYNTAX = "holdfast:syntax";

/** SARIF 2.1.0. `prefix` is the fleet's directory in the repository, since code scanners count from its top. */
export function toSarif({ violations, errors }: CheckResult, rules: readonly Rule[], prefix: string): object {
  const at = (file: string, startLine: number): object[] => {
    const uri = posix.join(prefix, file).split("/").map(encodeURIComponent).join("/");
    return [{ physicalLocation: { artifactLocation: { uri, uriBaseId: "%SRCROOT%" }, region: { startLine } } }];
  };
  const described = [
    ...rules.map(({ id, comment }) => ({ id, shortDescription: { text: comment ?? `Rule ${id} of holdfast.yaml` } })),
    ...(errors.length > 0 ? [{ id: SYNTAX, shortDescription: { text: "The file does not parse" } }] : []),
  ];
  const results = [
    ...violations.map(({ rule, file, line, address, message, reason }) => ({
      ruleId: rule,
      level: "error",
      message: { text: `${address}: ${message}. ${reason ? `Not fixable: ${reason}.` : "Run holdfast fix."}` },
      locations: at(file, line),
      partialFingerprints: { "resource/v1": sha256(JSON.stringify([rule, file, address])) },
    })),
    ...errors.map(({ file, line, message }) => ({
      ruleId: SYNTAX,
      level: "error",
      message: { text: message },
      locations: at(file, line),
    })),
  ];
  return {
    $schema: "https://json.schemastore.org/sarif-2.1.0.json",
    version: "2.1.0",
    runs: [{ tool: { driver: { name: "holdfast", version: manifest.version, rules: described } }, results }],
  };
}
