import { existsSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { openInbox } from "../notify/inbox.ts";
import { createRepository, eventually, holdfast, temporaryDirectory } from "../support/index.ts";
import { BACKEND, checkpoint, inClone, outcomes, polls, type Served, serve, stackRunning, TOKEN } from "./served.ts";

test("lets an apply finish on its own files, then converges on the newest of a burst of pushes", async () => {
  const gate = checkpoint();
  const version = (name: string): Record<string, string> => ({
    "app/main.tf": stackRunning(name, gate.command),
    "app/version": name,
    "later/main.tf": stackRunning(name),
  });
  const origin = createRepository({ ...version("1"), "holdfast.yaml": "parallelism: 1" });
  const daemon = await serve(origin.dir);
  expect((await daemon.get("/api/stacks")).stacks).toHaveLength(2);
  await gate.reached();
  const events = await daemon.events("app");

  const newest = ["2", "3", "4"].map((name) => origin.commit(version(name), `Version <b>${name}</b>`)).at(-1);
  await eventually(async () => (await daemon.get("/api/fleet")).daemon.revision?.id === newest);
  await polls(daemon);
  expect(inClone(daemon, "app/version")).toBe("1");
  expect((await daemon.get("/api/stacks")).stacks).toMatchObject([{ state: "running" }, { state: "pending" }]);

  gate.release();
  for (const stack of ["later", "app"]) await daemon.reaches(stack, "converged", newest);
  expect(gate.passes()).toEqual(["1", "4"]);
  expect(await outcomes(daemon, "later")).toEqual(["applied"]);
  expect(events.flatMap((event) => (event.type === "log" ? event.lines : [])).join("\n")).toContain(
    "terraform_data.step",
  );
  expect(daemon.log()).toContainEqual(expect.objectContaining({ msg: "run ended", stack: "app", outcome: "applied" }));

  const status = await holdfast(["-C", join(daemon.data, "clone"), "status", "--json"]);
  expect(await daemon.get("/api/stacks")).toEqual(status.json);
  const metrics = await fetch(`${daemon.url}/metrics`, { headers: { Authorization: `Bearer ${TOKEN}` } });
  expect(await metrics.text()).toContain('holdfast_stacks{state="converged"} 2');

  await polls(daemon);
  expect((await daemon.get("/api/runs")).runs).toHaveLength(3);
  expect((await daemon.process.kill()).code).toBe(0);
});

test("after being killed, changes no file under the engine that outlived it, and loses no state", async () => {
  const gate = checkpoint();
  const origin = createRepository({ "app/main.tf": stackRunning("1", gate.command), "app/version": "1" });
  const first = await serve(origin.dir);
  await gate.reached();
  await first.process.kill("SIGKILL");
  const newest = origin.commit({ "app/version": "2", "other/main.tf": stackRunning("1") });

  const second = await serve(origin.dir, { data: first.data });
  await second.reaches("other", "converged", newest);
  expect(inClone(second, "app/version")).toBe("1");

  gate.release();
  await second.reaches("app", "converged", newest);
  expect(gate.passes()).toEqual(["1"]);
  await expect.poll(() => inClone(second, "app/version")).toBe("2");
  expect(JSON.parse(inClone(second, "app/terraform.tfstate")).resources).toHaveLength(1);
  await second.process.kill();
});

test("retries a failed stack after ever longer waits, until it converges with no push", async () => {
  const mended = join(temporaryDirectory(), "mended");
  const settings = `serve: { backoff: { first: 1s } }\nstacks: [{ match: app, hooks: { before: test -e ${mended} } }]`;
  const daemon = await serve(createRepository({ "app/main.tf": BACKEND, "holdfast.yaml": settings }).dir);
  await eventually(async () => (await daemon.get("/api/stack", { path: "app" })).waiting?.for === "retry");
  await eventually(async () => (await outcomes(daemon, "app")).length >= 3);
  writeFileSync(mended, "");
  await daemon.reaches("app", "converged");

  const entries = (await daemon.get("/api/runs")).runs.reverse();
  expect(entries).toHaveLength(2);
  const runs = entries.flatMap((run) => [...(run.earlier ?? []), run]);
  const waits = runs.slice(1).map((run, index) => Date.parse(run.startedAt) - Date.parse(runs[index]?.startedAt ?? ""));
  for (const [index, wait] of waits.entries()) expect(wait).toBeGreaterThanOrEqual(1000 * 2 ** index);
  await daemon.process.kill();
});

test("keeps the last good revision through bad settings, a lost remote and a restart, and says why", async () => {
  const origin = createRepository({ "app/main.tf": stackRunning("1") });
  const good = origin.git("rev-parse", "HEAD");
  const first = await serve(origin.dir);
  const problems = async (daemon: Served): Promise<string> =>
    (await daemon.get("/api/fleet")).daemon.problems.map(({ source, message }) => `${source}: ${message}`).join("\n");
  await first.reaches("app", "converged");

  origin.commit({ "app/main.tf": stackRunning("2"), "holdfast.yaml": "\nparalelism: 2" });
  await expect.poll(() => problems(first)).toMatch(/^revision: \w+ is not in force: holdfast.yaml:2: .*paralelism/);
  await first.reaches("app", "converged", good);
  await first.process.kill();

  renameSync(origin.dir, `${origin.dir}.away`);
  const second = await serve(origin.dir, { data: first.data });
  await expect.poll(() => problems(second)).toMatch(/^remote: git fetch failed/);
  expect(await second.get("/api/stacks")).toMatchObject({ revision: good, problems: [{ source: "remote" }] });
  await second.post("/api/sync", { stacks: ["app"], force: true });
  await expect.poll(() => outcomes(second, "app")).toEqual(["applied", "unchanged"]);

  renameSync(`${origin.dir}.away`, origin.dir);
  await second.reaches("app", "converged", origin.commit({ "holdfast.yaml": "parallelism: 2" }));
  expect(await problems(second)).toBe("");

  origin.git("reset", "--quiet", "--hard", good);
  await second.reaches("app", "converged", good);
  expect(inClone(second, "app/terraform.tfstate")).toContain('"value":"1"');
  await second.process.kill();
});

test("goes back to the last good revision when a new one cannot be checked out whole", async () => {
  const origin = createRepository({ "app/main.tf": BACKEND, "app/version": "1" });
  const good = origin.git("rev-parse", "HEAD");
  const daemon = await serve(origin.dir);
  const problems = async (): Promise<unknown> => (await daemon.get("/api/fleet")).daemon.problems;
  await daemon.reaches("app", "converged");

  const gone = join(temporaryDirectory(), "gone");
  origin.write({ "app/version": "2", ".gitmodules": `[submodule "lib"]\npath = lib\nurl = ${gone}\n` });
  origin.git("add", ".");
  origin.git("update-index", "--add", "--cacheinfo", `160000,${good},lib`);
  origin.git("commit", "--quiet", "--message", "Add a submodule that is not there");
  await expect.poll(problems).toMatchObject([{ source: "revision", message: expect.stringContaining("submodule") }]);
  await eventually(() => inClone(daemon, "app/version") === "1");
  await daemon.post("/api/sync", { stacks: ["app"], force: true });
  await expect.poll(() => outcomes(daemon, "app")).toHaveLength(2);
  await daemon.reaches("app", "converged", good);

  origin.git("reset", "--quiet", "--hard", good);
  await daemon.reaches("app", "converged", origin.commit({ "app/version": "3" }));
  await expect.poll(problems).toEqual([]);
  await daemon.process.kill();
});

test("leaves paused, manual and out-of-window stacks until a person acts", async () => {
  const stacks = (version: string): Record<string, string> =>
    Object.fromEntries(["frozen", "manual", "paused"].map((name) => [`infra/${name}/main.tf`, stackRunning(version)]));
  const settings = "serve: { windows: [{ kind: deny, match: frozen }] }\nstacks: [{ match: manual, apply: manual }]";
  const origin = createRepository({ ...stacks("1"), "infra/holdfast.yaml": settings, "outside/main.tf": BACKEND });
  const daemon = await serve(origin.dir, { args: ["--path", "infra"] });
  await daemon.reaches("paused", "converged");
  await daemon.post("/api/pause", { stack: "paused" });

  await daemon.reaches("paused", "pending", origin.commit(stacks("2")));
  await polls(daemon);
  expect((await daemon.get("/api/fleet")).stacks).toMatchObject([
    { path: "frozen", state: "pending", waiting: { for: "window" } },
    { path: "manual", state: "manual" },
    { path: "paused", state: "pending", paused: { by: "token" } },
  ]);
  await expect(daemon.post("/api/sync", { stacks: ["paused"] })).rejects.toThrow("resume first");

  await daemon.post("/api/resume", { stack: "paused" });
  await daemon.post("/api/sync", { stacks: ["frozen", "manual"] });
  for (const stack of ["frozen", "manual", "paused"]) await daemon.reaches(stack, "converged");
  await daemon.process.kill();
});

test("a stray file stops only the stack that reads it, which goes on once the file is gone", async () => {
  const data = temporaryDirectory();
  const stray = join(data, "clone/a/stray.tf");
  mkdirSync(dirname(stray), { recursive: true });
  writeFileSync(stray, "locals { stray = true }");
  const settings = "serve: { backoff: { first: 1s, longest: 1s } }";
  const origin = createRepository({ "a/main.tf": BACKEND, "b/main.tf": BACKEND, "holdfast.yaml": settings });
  const daemon = await serve(origin.dir, { data });
  const problems = async (): Promise<unknown> => (await daemon.get("/api/fleet")).daemon.problems;
  await daemon.reaches("b", "converged");
  await expect.poll(problems).toMatchObject([{ source: "sync", message: expect.stringContaining("a/stray.tf") }]);
  expect(await outcomes(daemon, "a")).toEqual([]);

  rmSync(stray);
  await daemon.reaches("a", "converged");
  await expect.poll(problems).toEqual([]);
  await daemon.process.kill();
});

test("a hold stays as it was shown until it is approved, and one revision has one destroy budget", async () => {
  const stacks = (version: string): Record<string, string> => ({
    "a/main.tf": stackRunning(version),
    "b/main.tf": stackRunning(version),
  });
  const origin = createRepository({ ...stacks("1"), "holdfast.yaml": "parallelism: 1\nguard: { destroyBudget: 1 }" });
  const daemon = await serve(origin.dir);
  await daemon.reaches("b", "converged");

  const { approval = "", counts } = await daemon.reaches("b", "held", origin.commit(stacks("2")));
  expect(counts).toEqual({ replace: 1 });
  await daemon.post("/api/sync", {});
  await expect.poll(() => outcomes(daemon, "b")).toEqual(["applied", "held", "held"]);
  await daemon.reaches("b", "held", origin.commit({ "README.md": "unrelated" }));
  await polls(daemon);
  expect(await outcomes(daemon, "b")).toHaveLength(3);

  await daemon.post("/api/approve", { id: approval });
  await daemon.reaches("b", "converged");
  expect((await daemon.get("/api/stack", { path: "b" })).run).toMatchObject({
    outcome: "applied",
    approvedBy: "token",
  });
  await daemon.process.kill();
});

test("holds a collapse, keeps the state of the stacks that it drops, and carries on once it is undone", async () => {
  const notes = Object.fromEntries(Array.from({ length: 30 }, (_, index) => [`notes/${index}.md`, `note ${index}`]));
  const origin = createRepository({ ...notes, "app/main.tf": stackRunning("1"), "holdfast.yaml": "parallelism: 1" });
  const daemon = await serve(origin.dir);
  await daemon.reaches("app", "converged");

  await daemon.reaches("app", "held", origin.commit({ notes: null, app: null, "holdfast.yaml": null, "one.md": "" }));
  await eventually(async () => (await daemon.get("/api/fleet")).daemon.hold?.approval !== undefined);
  expect(existsSync(join(daemon.data, "clone/app/terraform.tfstate"))).toBe(true);

  origin.git("revert", "--no-edit", "HEAD");
  await daemon.reaches("app", "converged", origin.git("rev-parse", "HEAD"));
  expect(await outcomes(daemon, "app")).toEqual(["applied"]);
  await daemon.process.kill();
});

test("tells a webhook of a failure once, through retries and a restart, and then of the recovery", async () => {
  const inbox = await openInbox();
  const settings =
    "serve: { backoff: { first: 1s, longest: 1s } }\nstacks: [{ match: app, hooks: { before: 'false' } }]";
  const origin = createRepository({ "app/main.tf": BACKEND, "holdfast.yaml": settings });
  const env = { HOLDFAST_NOTIFY_URL: inbox.url };
  const first = await serve(origin.dir, { env });
  await eventually(async () => inbox.received.length > 0 && (await outcomes(first, "app")).length >= 3);
  await first.process.kill();

  const second = await serve(origin.dir, { env, data: first.data });
  await eventually(() => second.log().filter(({ msg }) => msg === "run ended").length >= 3);
  await second.reaches("app", "converged", origin.commit({ "holdfast.yaml": "" }));
  await expect
    .poll(() => inbox.received.map(({ body }) => body))
    .toEqual([expect.stringContaining("failed"), expect.stringContaining("converged")]);
  await second.process.kill();
});

test("logs a warning about the fleet once, and not again at each revision", async () => {
  const origin = createRepository({ "infra/holdfast.yaml": "", "infra/app/main.tf": BACKEND, "app/main.tf": BACKEND });
  const daemon = await serve(origin.dir);
  await daemon.reaches("app", "converged");
  await daemon.reaches("app", "converged", origin.commit({ "notes.txt": "" }));
  expect(daemon.log().filter(({ level }) => level === "warn")).toMatchObject([
    { msg: expect.stringMatching(/^infra\/holdfast\.yaml makes another fleet.*--path/) },
  ]);
});

test("a checkout whose local state the daemon has taken over runs only the stacks with state elsewhere", async () => {
  const applies = join(temporaryDirectory(), "applies");
  const shared = `terraform {\n backend "local" { path = "${temporaryDirectory()}/shared.tfstate" }\n}\n`;
  const repo = createRepository({ "own/main.tf": stackRunning("1", `echo >> ${applies}`), "shared/main.tf": shared });
  const daemon = await serve(repo.dir);
  await daemon.reaches("own", "converged");
  await daemon.reaches("shared", "converged");

  expect((await repo.holdfast(["sync", "--json"])).json).toMatchObject({
    stacks: [
      { path: "own", state: "failed", reasons: [expect.stringContaining("a run here would fork it")] },
      { path: "shared", state: "converged" },
    ],
  });
  expect(readFileSync(applies, "utf8")).toBe("\n");
});
