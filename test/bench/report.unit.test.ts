import { expect, test } from "vitest";
import { formatRow, type Target } from "../../bench/report.ts";

const baselineCost = { seconds: 10, bytes: 100e6 };

test.each<[number, number, Target, string]>([
  [2, 400, { kind: "faster", times: 4, megabytes: 500 }, "| 5× faster | 4× faster, in 500 MB | yes |"],
  [2, 600, { kind: "faster", times: 4, megabytes: 500 }, "| 5× faster | 4× faster, in 500 MB | no |"],
  [4, 100, { kind: "faster", times: 4 }, "| 2.5× faster | 4× faster | no |"],
  [15, 100, { kind: "at-most", times: 1.4 }, "| 1.5× as long | at most 1.4× | no |"],
  [50, 200, { kind: "linear", times: 10 }, "| 5× the time, 2× the memory | at most 10× | yes |"],
  [50, 300, { kind: "linear", times: 10, megabytes: 250 }, "| at most 10×, in 250 MB | no |"],
  [50, 1200, { kind: "linear", times: 10 }, "| 5× the time, 12× the memory | at most 10× | no |"],
])("judges %d s and %d MB against 10 s and 100 MB by %o", (seconds, megabytes, target, verdict) => {
  const cost = { seconds, bytes: megabytes * 1e6 };
  expect(formatRow({ work: "", cost, baseline: "", baselineCost, target })).toContain(verdict);
});
