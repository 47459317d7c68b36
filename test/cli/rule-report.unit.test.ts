import { expect, test } from "vitest";
import { checkLines } from "../../src/cli/output/rule-report.ts";

test("the names in a repository cannot redraw the terminal that check prints to", () => {
  const reportOn = (text: string): string[] => {
    const violation = { rule: "keel", file: text, line: 1, address: text, message: text, reason: text, fixable: false };
    const error = { file: text, line: 1, column: 1, message: text };
    return checkLines({ violations: [violation], skipped: [violation], errors: [error] });
  };
  expect(reportOn("a\u001b[2J\rb")).toEqual(reportOn("ab"));
});
