import { expect, test } from "vitest";
import { EngineError } from "../../src/engine/errors.ts";
import { abridged, type Message, parseMessage } from "../../src/engine/formats/output.ts";
import type { CommandResult } from "../../src/engine/process/result.ts";

const LOCK = "Lock Info:\n  ID:        1234\n  Operation: OperationTypeApply\n  Who:       ada@desk";

const helmError = (detail: string) => ({
  errors: [{ severity: "error", summary: "Helm release error", detail, address: "helm_release.web" }],
});

test.each<[string, Partial<CommandResult>, string]>([
  ["someone's lock", { stderr: `Error acquiring the state lock\n${LOCK}` }, "locked"],
  [
    "a backend's error while locking",
    { stderr: "Error acquiring the state lock: status code: 503" },
    "other, transient",
  ],
  ["its own lock, which it could not release", { stderr: `Error releasing the state lock\n${LOCK}` }, "other, abrupt"],
  ["a missing provider", { stderr: "Required plugins are not installed" }, "needs-init"],
  ["a provider that only the state names", { stderr: 'to obtain schema: unavailable provider "a/b/c"' }, "needs-init"],
  ["an import of what is in state", { stderr: "Resource already managed by OpenTofu" }, "already-managed"],
  ["a push of an older state", { stderr: "cannot import state with serial 1 over newer state" }, "state-refused"],
  ["a dependency with no state", { stderr: "Unable to find remote state" }, "no-upstream-state"],
  ["a timeout", { stderr: "dial tcp: i/o timeout" }, "other, transient"],
  ["a timeout while it was being stopped", { stderr: "i/o timeout", stopped: "interrupted" }, "other, abrupt"],
  ["a webhook that is down", { stderr: 'Internal error occurred: failed calling webhook "a.b"' }, "other, transient"],
  ["a webhook that refuses", { stderr: 'admission webhook "a.b" denied the request: no' }, "other"],
  ["AWS out of service", { stderr: "https response error StatusCode: 503, RequestID: 1" }, "other, transient"],
  ["AWS throttling", { stderr: "StatusCode: 400, api error ThrottlingException: Slow" }, "other, transient"],
  ["AWS refusing", { stderr: "https response error StatusCode: 403, RequestID: 503" }, "other"],
  ["Google's rate limit", { stderr: "googleapi: Error 429: Resource has been exhausted" }, "other, transient"],
  ["Google refusing", { stderr: "googleapi: Error 409: Already there" }, "other"],
  ["Azure's rate limit", { stderr: "Failure responding to request: StatusCode=429" }, "other, transient"],
  ["a release that does not get ready", helmError("context deadline exceeded"), "other"],
  [
    "a release's request that times out",
    helmError('Get "https://k8s/": context deadline exceeded'),
    "other, transient",
  ],
  ["a kill", { exit: "died" }, "other, abrupt"],
  ["what the user's own pattern matches", { stderr: "quota exhausted" }, "other, transient"],
])("%s", (_name, result, expected) => {
  const error = new EngineError("plan", { exit: 1, errors: [], stderr: "", ...result }, String);
  expect(
    [error.kind, error.isTransient(["quota"]) && "transient", error.abrupt && "abrupt"].filter(Boolean).join(", "),
  ).toBe(expected);
});

test("says how a release takes over an object that Helm refuses", () => {
  const refusal = helmError('ConfigMap "a" in namespace "b" exists and cannot be imported into the current release');
  const { reasons } = new EngineError("apply", { exit: 1, stderr: "", ...refusal }, String);
  expect(reasons.at(-1)).toContain("take_ownership = true");
});

test("reads file and line from errors in plain text, which Terragrunt repeats", () => {
  const said = [
    "Error: Terraform encountered problems during initialisation, including problems",
    "Error: Unsupported block type",
    "  on main.tf line 3, in terraform:",
    "   3:   required_provider {",
    "Did you mean",
  ];
  const stderr = [...said, "terragrunt: error occurred:", ...said.map((line) => `  ${line}`)].join("\n");
  const reasonsOf = (text: string): string[] =>
    new EngineError("init", { exit: 1, errors: [], stderr: text }, (file) => `app/${file}`).reasons;
  expect(reasonsOf(stderr)).toEqual(["app/main.tf:3: Unsupported block type\n| required_provider {\nDid you mean"]);
  expect(reasonsOf(`Error: No backend\n${stderr}`)[0]).toContain("No backend");
});

test("takes colours out of a message, and leaves the user's code as it is", () => {
  const parsed = (message: object): Message => parseMessage(JSON.stringify(message));
  expect(parsed({ "@level": "error", "@message": "[reset][bold]No" }).diagnostic?.summary).toBe("No");
  const diagnostic = { severity: "error", summary: "[reset]", detail: "\u001b[31mred\u001b[0m" };
  expect(parsed({ "@message": "", type: "diagnostic", diagnostic }).diagnostic).toMatchObject({
    summary: "[reset]",
    detail: "red",
  });
});

test("a huge error keeps whole lines of its start and its end, and says what is missing", () => {
  const detailOf = (detail: string): string => {
    const line = JSON.stringify({ "@message": "Error", diagnostic: { severity: "error", summary: "Failed", detail } });
    return abridged(parseMessage(line)).diagnostic?.detail ?? "";
  };
  expect(detailOf(`first\n${"x".repeat(1e6)}\nlast`)).toBe("first\n(1000000 characters left out)\nlast");
  expect(detailOf("x".repeat(1e6))).toBe("(1000000 characters left out)");
  const lines = detailOf(`first\n${"a whole line\n".repeat(1e5)}last`).split("\n");
  expect(lines.length).toBeLessThan(11_000);
  expect([...new Set(lines)]).toEqual(["first", "a whole line", expect.stringContaining("left out"), "last"]);
});
