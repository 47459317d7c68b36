import { expect, test } from "vitest";
import { Secrets } from "../../src/base/secrets.ts";
import type { Plan } from "../../src/engine/formats/plan.ts";
import { hasUnknownSecrets, sensitiveInState } from "../../src/engine/formats/sensitive.ts";
import { parseState } from "../../src/engine/formats/state.ts";
import { valueLineFilter } from "../../src/engine/formats/value-lines.ts";
import { parse } from "../../src/hcl/parse.ts";
import type { RunEnvironment, RunEvent } from "../../src/run/request.ts";
import { RunLog } from "../../src/run/run-log.ts";
import { learnReplaced } from "../../src/run/secrets/learn.ts";
import { requestOf } from "../run/in-memory.ts";

const VALUES = 'mode: enabled\nname: web-1\ndb:\n  password: hunter\n  seed: "k3y \\"x\\" 9" # quoted\n';

function knowing(value: unknown): Secrets {
  const secrets = new Secrets();
  secrets.add(value);
  return secrets;
}

function planOf(change: object, address = "a.b"): Plan {
  return { resource_changes: [{ address, change: { actions: ["update"], ...change } }] } as Plan;
}

test.each([
  ["head,tail", 'key "tail" has no value', 'key "(sensitive)" has no value'],
  ["Xy12,Zq34", "cannot parse Zq34 here", "cannot parse (sensitive) here"],
  ["aB3%zz9!qq", 'invalid URL escape "%zz9"', 'invalid URL escape "(sensitive)"'],
  ["correcthorsebattery", "cannot unmarshal `correct...`", "cannot unmarshal `(sensitive)...`"],
  ["postgres://app:s3cr3t@db/app", "password s3cr3t refused", "password (sensitive) refused"],
  ['{"auth":{"key":"t0ken"}}', "bad t0ken", "bad (sensitive)"],
  ["A=1\nexport B='it''s 42'", "got it's 42", "got (sensitive)"],
  [VALUES, "hunter was refused", "(sensitive) was refused"],
  [VALUES, String.raw`{"seed":"k3y \"x\" 9"}`, '{"seed":"(sensitive)"}'],
  [VALUES, String.raw`"{\"mode\":\"enabled\"}"`, String.raw`"{\"mode\":\"(sensitive)\"}"`],
])("masks a part of %j in %j", (secret, text, masked) => {
  expect(knowing(secret).mask(text)).toBe(masked);
});

test.each(["the webhook is enabled", '{"enabled":1}', 'unknown field "mode"', "web-12 and cobweb-1"])(
  "leaves %j as it is beside a sensitive document",
  (text) => {
    expect(knowing(VALUES).mask(text)).toBe(text);
  },
);

test("a public name frees a part, and never a whole secret", () => {
  const secrets = knowing([VALUES, "whole-1"]);
  secrets.allow(["web-1", "whole-1"]);
  expect(secrets.mask('"web-1" web-1 whole-1')).toBe('"web-1" web-1 (sensitive)');
});

test("an id loses whole secrets alone", () => {
  const secrets = knowing([VALUES, "whole-1"]);
  secrets.suspect("maybe-1");
  expect(secrets.maskCertain("web-1/maybe-1/whole-1")).toBe("web-1/maybe-1/(sensitive)");
});

test("a withheld message keeps only its ordinary words", () => {
  const secrets = new Secrets();
  const message = 'role "plain words" with x9!k(Q.z: refused (code 403)';
  secrets.withhold(message);
  expect(secrets.mask(`a/main.tf:1: ${message} (a.b)`)).toBe(
    "a/main.tf:1: role (sensitive) with (sensitive): refused (code 403) (a.b)",
  );
});

test("what a secret replaces in a document is masked, and what stays is not", () => {
  const secrets = knowing("new-0ne");
  learnReplaced(secrets, planOf({ before: { v: "a: old-0ne\nb: kept-1" }, after: { v: "a: new-0ne\nb: kept-1" } }));
  expect(secrets.mask("old-0ne kept-1")).toBe("(sensitive) kept-1");
});

test.each([
  [{ after_unknown: { result: true }, after_sensitive: { result: true } }, true],
  [{ after_unknown: { spec: true }, after_sensitive: { spec: [{ key: true }] } }, true],
  [{ actions: ["read"] }, true],
  [{ after_unknown: { id: true }, after_sensitive: { data: true } }, false],
])("whether the apply of %j has secrets that its plan lacks", (change, expected) => {
  expect(hasUnknownSecrets(planOf(change))).toBe(expected);
});

test("a state's secrets are those that it marks, and those that its plan marked", () => {
  const step = (value: unknown): object => ({ value });
  const input = { value: { list: ["plain", "marked"] }, type: "object" };
  const marked = { attributes: { input }, sensitive_attributes: [[step("input"), step("list"), step({ value: 1 })]] };
  const resources = [
    { mode: "managed", type: "a", name: "b", instances: [marked] },
    {
      module: "module.m",
      mode: "data",
      type: "a",
      name: "b",
      instances: [{ index_key: "k", attributes: { v: "read" } }],
    },
  ];
  const plan = planOf({ after_sensitive: { v: true } }, 'module.m.data.a.b["k"]');
  expect(sensitiveInState(parseState(JSON.stringify({ resources })), plan)).toEqual(["marked", "read"]);
});

test("while a log is paused, progress is shown without ids, and what may quote a value waits", () => {
  const shown: string[] = [];
  const report = (event: RunEvent): unknown => event.type === "log" && shown.push(event.line);
  const log = new RunLog(requestOf(), { env: {}, report } as unknown as RunEnvironment);
  log.pause();
  log.writeMessage({ type: "text", text: "got s3cret" }, String);
  log.writeMessage({ type: "refresh_start", text: 'a.b["s3cret"]: Refreshing state...' }, String);
  log.writeMessage({ type: "refresh_start", text: "a.c: Refreshing state... [id=s3cret]" }, String);
  expect(shown).toEqual(["a.c: Refreshing state..."]);
  log.secrets.add("s3cret");
  log.resume();
  const waited = ["got (sensitive)", 'a.b["(sensitive)"]: Refreshing state...'];
  expect(shown.slice(1)).toEqual(waited);
  expect(log.text().split("\n")).toEqual([...waited, shown[0]]);
});

test("a diagnostic in plain text loses the lines of a var file, and keeps those of code", () => {
  const filter = valueLineFilter();
  const said = [
    ...["│ Error: Invalid JSON keyword", "│   on prod.env line 1:", '│    1: {"pw": hunter}'],
    '│ "hunter" is not a valid JSON keyword.',
    ...["Error: Missing value", '  on main.tf line 1, in variable "pw":', '   1: variable "pw" {}'],
  ];
  const text = said.map((line) => filter({ type: "text", text: line }).text).join("\n");
  expect(text).not.toContain("hunter");
  expect(text).toMatch(/on prod.env line 1:.*1: variable "pw"/s);
});

test("a syntax error in a var file quotes nothing of it", () => {
  for (const [name, text] of Object.entries({ "a.tfvars": "pw = my hunter\n", "a.tfvars.json": '{"pw": hunter}' })) {
    const { diagnostics } = parse(text, name);
    expect(diagnostics).toMatchObject([{ line: 1, message: expect.not.stringContaining("hunter") }]);
  }
});

test("a message that is withheld keeps its addresses and field paths", () => {
  const secrets = new Secrets();
  const message = (value: string) =>
    `module.app["a"].kubernetes_service_v1.web["x"]: spec.ports[0].port cannot be ${value}`;
  secrets.withhold(message('"Planted-1"'));
  expect(secrets.mask(message('"Planted-1"'))).toBe(message("(sensitive)"));
});

const TOKEN = "s3cr?t>>va~lue???";
test.each([
  ...["", "a:", "me:", "app:"].map((user) => [`base64 after "${user}"`, btoa(`${user}${TOKEN}\n`)]),
  ["base64url", Buffer.from(`{"token":"${TOKEN}"}`).toString("base64url")],
  ["hex", Buffer.from(TOKEN).toString("hex")],
  ["upper-case hex", Buffer.from(TOKEN).toString("hex").toUpperCase()],
])("masks a secret in %s", (_how, encoded) => {
  const masked = knowing(TOKEN).mask(encoded);
  expect(masked).toContain("(sensitive)");
  expect(encoded.length - masked.replace("(sensitive)", "").length).toBeGreaterThan(TOKEN.length);
});
