import { expect, test } from "vitest";
import { listenAddress, originOf } from "../../src/base/listen.ts";

test.each([
  [":8080", "http://machine:8080"],
  ["0.0.0.0:8080", "http://machine:8080"],
  ["[::]:8080", "http://machine:8080"],
  ["127.0.0.1:8080", "http://127.0.0.1:8080"],
  ["[::1]:8080", "http://[::1]:8080"],
])("a server that listens on %s is reached at %s", (listen, origin) => {
  expect(originOf(listenAddress(listen), "machine")).toBe(origin);
});
