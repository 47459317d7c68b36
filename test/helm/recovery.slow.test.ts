import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { killTree } from "../../lab/chaos/kill.ts";
import { start } from "../../lab/program.ts";
import { helm } from "../chart/install.ts";
import { engine } from "../live/fleet.ts";
import { gate, inCluster, runs, sync } from "../reconcile/fleets.ts";
import {
  afterFile,
  api,
  createNamespace,
  createRepository,
  engineEnv,
  eventually,
  kubectl,
  type TestRepository,
} from "../support/index.ts";
import { chart, drift, follow, read, release, revisionsOf, SETTINGS, stack } from "./releases.ts";

/** No pod can start on the lab, so Helm waits for the hook until it is killed. */
const TEMPLATES = {
  settings: SETTINGS,
  hook: `{{- if .Values.hook }}
apiVersion: v1
kind: Pod
metadata: { name: hook, annotations: { helm.sh/hook: {{ .Values.hook | quote }} } }
spec: { containers: [{ name: hook, image: hook }] }
{{- end }}`,
  extra: `{{- if .Values.extra }}
apiVersion: v1
kind: ConfigMap
metadata: { name: {{ .Values.extra | quote }} }
{{- end }}`,
};

async function fleet(values: object) {
  const namespace = await createNamespace();
  const code = (given: object, beside = "") => ({
    "a/main.tf": inCluster(namespace) + release(namespace, "app", given) + beside,
  });
  // A killed run leaves its lock file.
  const repo = createRepository({ ...chart("a/chart", TEMPLATES), ...code(values), ".gitignore": "*.lock.hcl\n" });
  const hookRuns = () => eventually(() => api(`/api/v1/namespaces/${namespace}/pods/hook`));
  return { namespace, repo, code, hookRuns, greeting: () => read(namespace, "configmap/app", ".data.greeting") };
}

async function killSync(repo: TestRepository, when: () => Promise<unknown>): Promise<void> {
  const killed = repo.spawn(["sync"]);
  await when();
  killTree(killed.pid);
  await killed.done;
}

async function commandFor(repo: TestRepository, reason: RegExp, ...flags: string[]): Promise<string | undefined> {
  const { state, why, hold } = (await sync(repo, ...flags)).of("a");
  expect([state, why]).toEqual(["held", expect.stringMatching(reason)]);
  return hold?.objections[0]?.commands?.[0];
}

async function converges(repo: TestRepository): Promise<void> {
  expect((await sync(repo)).of("a")).toMatchObject({ state: "converged" });
}

test("an install that fails, and then an upgrade that is killed or fails, are carried on unasked", async () => {
  const { namespace, repo, code, hookRuns, greeting } = await fleet({ greeting: "one", extra: "Not Valid" });
  expect((await sync(repo)).states).toEqual({ a: "failed" });
  const uid = await read(namespace, "configmap/app", ".metadata.uid");
  repo.commit(code({ greeting: "one" }));
  await converges(repo);

  repo.commit(code({ greeting: "two", hook: "post-upgrade" }));
  await killSync(repo, hookRuns);
  expect([await greeting(), (await revisionsOf(namespace, "app")).at(-1)]).toEqual(["two", "3 pending-upgrade"]);
  repo.commit(code({ greeting: "one" }));
  await converges(repo);
  expect(await revisionsOf(namespace, "app")).toEqual(["1 superseded", "2 superseded", "3 failed", "4 deployed"]);
  expect([await greeting(), await read(namespace, "configmap/app", ".metadata.uid")]).toEqual(["one", uid]);
});

test("a killed install is adopted, and what a killed upgrade has added is held until a rollback", async () => {
  const { namespace, repo, code, hookRuns } = await fleet({ hook: "post-install,post-upgrade" });
  await killSync(repo, hookRuns);
  await kubectl(["delete", "-n", namespace, "pod/hook"]);
  repo.commit(code({ greeting: "one" }));
  await converges(repo);

  repo.commit(code({ greeting: "one", extra: "extra", hook: "post-upgrade" }));
  await killSync(repo, hookRuns);
  repo.commit(code({ greeting: "one" }));
  await follow(await commandFor(repo, /has left ConfigMap \S+extra, which git does not have/));
  await converges(repo);
  expect(await read(namespace, "configmap/extra", ".metadata.name")).toBe("");
});

test("after a failed upgrade git may move on, and is held only for what it has dropped", async () => {
  const { namespace, repo, code, hookRuns } = await fleet({ greeting: "one" });
  await converges(repo);
  repo.commit(code({ greeting: "two", extra: "extra", hook: "post-upgrade" }));
  await killSync(repo, hookRuns);
  repo.commit(code({ greeting: "three" }));
  await commandFor(repo, /has left ConfigMap \S+extra, which git does not have/);
  repo.commit(code({ greeting: "two", extra: "extra" }));
  await converges(repo);
  expect(await revisionsOf(namespace, "app")).toEqual(["1 superseded", "2 failed", "3 deployed"]);
});

test("an upgrade by hand is held after a refresh has stored it and Helm has pruned the applied revision", async () => {
  const { namespace, repo, code, greeting } = await fleet({ greeting: "one" });
  await converges(repo);
  for (const text of ["hot", "hotter"])
    await helm([
      "upgrade",
      "app",
      join(repo.dir, "a/chart"),
      "-n",
      namespace,
      "--history-max=1",
      `--set=greeting=${text}`,
    ]);
  await engine(repo, "a", "apply", "-refresh-only", "-auto-approve");
  expect((await drift(repo, "a")).findings).toMatchObject([{ path: "revision", cause: "manual" }]);
  repo.commit(code({ greeting: "one", colour: "green" }));
  await commandFor(repo, /would upgrade helm_release.app over revision 3: helm made .* no longer has the one applied/);
  // With no ledger, its values give it away.
  rmSync(repo.path(".git/holdfast"), { recursive: true });
  await commandFor(repo, /over revision 3: helm made .* no longer has the one applied/);
  expect(await greeting()).toBe("hotter");
  expect((await sync(repo, "--force", "a")).states).toEqual({ a: "converged" });
  expect([await greeting(), (await drift(repo, "a")).findings]).toEqual(["one", []]);
});

test("an upgrade that the state never got is not taken for converged when git goes back", async () => {
  const { repo, code, greeting } = await fleet({ greeting: "one" });
  await converges(repo);
  const after = gate();
  repo.commit(code({ greeting: "two" }, runs(after.command, { after: "helm_release.app" })));
  await killSync(repo, after.reached);
  repo.commit(code({ greeting: "one" }));
  // This stores the number of the killed upgrade.
  await repo.holdfast(["exec", "a", "--", "apply", "-refresh-only", "-auto-approve"]);
  await follow(await commandFor(repo, /is at revision 2, from an apply that its state does not have/, "--force", "a"));
  await converges(repo);
  expect([await greeting(), (await drift(repo, "a")).findings]).toEqual(["one", []]);
});

test("someone else's operation is never settled, and the command of each hold works once it is dead", async () => {
  const { namespace, repo, code, hookRuns, greeting } = await fleet({ greeting: "one" });
  await converges(repo);
  /** Gives a function that kills Helm, once that waits for a hook. */
  const begin = async (...args: string[]) => {
    await kubectl(["delete", "-n", namespace, "pod/hook", "--ignore-not-found"]);
    const { child, done } = start("helm", [...args, "-n", namespace], { env: engineEnv() });
    afterFile(() => child.kill("SIGKILL"));
    await hookRuns();
    return () => child.kill("SIGKILL") && done;
  };
  const lastRevision = async () => (await revisionsOf(namespace, "app")).at(-1);

  let kill = await begin("upgrade", "app", join(repo.dir, "a/chart"), "--set=hook=post-upgrade\\,post-rollback");
  repo.commit(code({ greeting: "two" }));
  await commandFor(repo, /is pending-upgrade since .* by helm/);
  expect(await lastRevision()).toBe("2 pending-upgrade");
  await kill();
  kill = await begin("rollback", "app", "2");
  await kill();
  await follow(await commandFor(repo, /is pending-rollback since/));
  repo.commit(code({ greeting: "two", hook: "post-delete" }));
  await converges(repo);

  kill = await begin("uninstall", "app");
  await kill();
  await follow(await commandFor(repo, /is uninstalling, and git still has it/, "--force", "a"));
  await converges(repo);
  expect(await greeting()).toBe("two");
});

test("an install that does not get ready fails with that reason, and the next commit carries it on", async () => {
  const namespace = await createNamespace();
  const pod = "apiVersion: v1\nkind: Pod\nmetadata: { name: web }\nspec: { containers: [{ name: web, image: web }] }\n";
  const hasty = release(namespace, "app", {}, "timeout = 2");
  const repo = createRepository({ ...chart("a/chart", { pod }), ...stack("a", hasty.replace("= false", "= true")) });
  expect((await sync(repo)).of("a")).toMatchObject({
    state: "failed",
    why: expect.stringContaining("deadline exceeded"),
  });
  repo.commit(stack("a", hasty));
  await converges(repo);
  expect(await revisionsOf(namespace, "app")).toEqual(["1 superseded", "2 deployed"]);
});

test("an upgrade that failed and was rolled back by hand is not tried again until a commit changes it", async () => {
  const { namespace, repo, code, greeting } = await fleet({ greeting: "one" });
  await converges(repo);
  const broken = { greeting: "two", extra: "Not Valid" };
  repo.commit(code(broken));
  expect((await sync(repo)).states).toEqual({ a: "failed" });
  await helm(["rollback", "app", "1", "-n", namespace]);
  repo.commit(code(broken, 'resource "terraform_data" "note" {}\n'));
  await commandFor(repo, /would upgrade helm_release.app over revision 3: helm made .* after revision 2 had failed/);
  expect(await greeting()).toBe("one");
  repo.commit(code({ greeting: "two" }));
  await converges(repo);
  expect(await greeting()).toBe("two");
});

test("the commands work for a killed install that git drops, and for someone else's failed one", async () => {
  const { namespace, repo, code, hookRuns, greeting } = await fleet({ hook: "post-install" });
  const install = ["install", "app", join(repo.dir, "a/chart"), "-n", namespace, "--set=extra=Not Valid"];
  await killSync(repo, hookRuns);
  repo.commit({ "a/main.tf": inCluster(namespace) });
  await follow(await commandFor(repo, /installed the Helm release \S+app for helm_release.app/));
  await converges(repo);
  expect(await greeting()).toBe("");

  await expect(helm(install)).rejects.toThrow(/Not Valid/);
  repo.commit(code({ greeting: "one" }));
  const adopt = await commandFor(repo, /exists as failed, and is not in the state/);
  expect((await repo.holdfast(adopt?.split(" ").slice(1) ?? [])).code).toBe(0);
  await converges(repo);
  expect(await greeting()).toBe("one");
});

test("a run that tries again takes its own failed install for its own", async () => {
  const { namespace, repo } = await fleet({ extra: "Not Valid" });
  repo.commit({ "holdfast.yaml": "retry: { attempts: 2, delay: 1s, patterns: [Not Valid] }\n" });
  expect((await sync(repo)).states).toEqual({ a: "failed" });
  expect(await revisionsOf(namespace, "app")).toEqual([expect.stringMatching(/^1 /), "2 failed"]);
});
