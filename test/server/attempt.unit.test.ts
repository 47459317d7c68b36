import { expect, test } from "vitest";
import { beginAttempt, nextOf, resumeAttempt } from "../../src/server/auth/attempt.ts";

test("a sign-in can be finished for ten minutes, by the browser that began it, and names its page for ever", () => {
  const attempt = beginAttempt("mine", "/stack?path=a.b", 0);
  expect(resumeAttempt("mine", attempt.state, 599_999)).toEqual(attempt);
  expect(resumeAttempt("mine", attempt.state, 600_000)).toBeUndefined();
  expect(() => resumeAttempt("another", attempt.state, 1)).toThrow("did not begin");
  expect(() => resumeAttempt("mine", attempt.state.replace(".600000.", ".900000."), 1)).toThrow("did not begin");
  expect(nextOf(attempt.state)).toBe("/stack?path=a.b");
  expect(attempt.state).not.toContain(attempt.verifier);
});
