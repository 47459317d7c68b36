import { delimiter, join } from "node:path";
import { expect, test } from "vitest";
import { findConnection } from "../../src/kube/kubeconfig.ts";
import { temporaryDirectory, writeFiles } from "../support/index.ts";

const CONFIG = `current-context: home
clusters:
  - name: home
    cluster: { server: "https://home.example.com", certificate-authority: "my certs/ca.pem" }
  - name: work
    cluster: { server: "https://work.example.com", certificate-authority-data: ${btoa("inline")} }
contexts:
  - { name: home, context: { cluster: home, user: me, namespace: apps } }
  - { name: work, context: { cluster: work, user: plugin } }
users:
  - { name: me, user: { token: abc } }
  - name: plugin
    user:
      exec: { apiVersion: v1, command: ./bin/login, args: null, env: [{ name: A, value: b }] }
`;

function directoryWith(files: Record<string, string>): string {
  const directory = temporaryDirectory();
  writeFiles(directory, { "my certs/ca.pem": "from a file", ...files });
  return directory;
}

test("reads the current context, with paths relative to the file, whatever its line ends", () => {
  const directory = directoryWith({ config: `\uFEFF${CONFIG.replaceAll("\n", "\r\n")}` });
  expect(findConnection({ KUBECONFIG: join(directory, "config") })).toMatchObject({
    server: "https://home.example.com",
    ca: "from a file",
    namespace: "apps",
    user: { token: "abc" },
  });
});

test("reads another context, and its credential plugin", () => {
  const HOME = directoryWith({ ".kube/config": CONFIG });
  expect(findConnection({ HOME }, { context: "work" })).toMatchObject({
    ca: "inline",
    user: { exec: { command: join(HOME, ".kube/bin/login"), args: [], env: { A: "b" } } },
  });
});

test("merges files so that the first to define a name wins, and passes over one that is missing", () => {
  const directory = directoryWith({
    first: "current-context: work\nusers: [{ name: plugin, user: { token: t } }]",
    second: CONFIG,
  });
  const KUBECONFIG = ["missing", "first", "second"].map((name) => join(directory, name)).join(delimiter);
  expect(findConnection({ KUBECONFIG })).toMatchObject({
    server: "https://work.example.com",
    user: { token: "t", exec: undefined },
  });
});

test("has no default address", () => {
  expect(() => findConnection({ HOME: temporaryDirectory() })).toThrow("no Kubernetes cluster is configured");
  expect(() => findConnection({ KUBECONFIG: join(directoryWith({ empty: "" }), "empty") })).toThrow(
    "selects no cluster",
  );
});

test("does not turn to the home directory when KUBECONFIG names a missing file", () => {
  const HOME = directoryWith({ ".kube/config": CONFIG });
  expect(() => findConnection({ HOME, KUBECONFIG: join(HOME, "typo") })).toThrow("typo, which does not exist");
});

test("names a context that does not exist", () => {
  expect(() => findConnection({ HOME: directoryWith({ ".kube/config": CONFIG }) }, { context: "wrok" })).toThrow(
    "no context named wrok",
  );
});

test("gives the line of a syntax error without quoting it", () => {
  const HOME = directoryWith({ ".kube/config": "users:\n  - token: hunter2: x\n" });
  expect(() => findConnection({ HOME })).toThrow(/config:2: not valid YAML \(\w+\)$/);
});

test("does not quote a password that reads as an alias", () => {
  const HOME = directoryWith({ ".kube/config": "users:\n  - password: *hunter2\n" });
  expect(() => findConnection({ HOME })).toThrow(/config: not valid YAML \(BAD_ALIAS\)$/);
});
