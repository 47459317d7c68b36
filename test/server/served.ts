import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import type { StackState } from "../../src/reconcile/status.ts";
import type { Actions, LiveEvent, Reads, StackRow } from "../../src/server/api-types.ts";
import { afterFile, eventually, type Holdfast, lab, spawnHoldfast, temporaryDirectory } from "../support/index.ts";

export const TOKEN = "a-token-for-the-tests-of-the-daemon";

export interface ServeWith {
  data?: string;
  port?: number;
  args?: string[];
  env?: NodeJS.ProcessEnv;
}

export interface Served {
  url: string;
  data: string;
  process: Holdfast;
  /** Its log, parsed: a line that is not JSON fails the test. */
  log(): Record<string, unknown>[];
  get<Route extends keyof Reads>(route: Route, query?: Reads[Route]["query"]): Promise<Reads[Route]["answer"]>;
  post<Route extends keyof Actions>(route: Route, body: Actions[Route]["body"]): Promise<Actions[Route]["answer"]>;
  /** Waits until a stack is in a state with no run in flight, at a revision if one is given. */
  reaches(stack: string, state: StackState, revision?: string): Promise<StackRow>;
  /** The list grows as events arrive. */
  events(stack?: string): Promise<LiveEvent[]>;
}

/** Starts the built `holdfast serve` on a repository. */
export async function serve(repository: string, options: ServeWith = {}): Promise<Served> {
  const { data = temporaryDirectory(), port = 0, args = [], env } = options;
  const flags = ["--repo", repository, "--data", data, "--listen", `127.0.0.1:${port}`, "--poll", "500ms", ...args];
  // With no kubeconfig, the plan of a pull request would look for a cluster on localhost.
  const defaults = { HOLDFAST_TOKEN: TOKEN, HOLDFAST_PLAN_KUBECONFIG: lab.cluster.kubeconfig };
  const process = spawnHoldfast(["serve", ...flags], { env: { ...defaults, ...env } });
  afterFile(() => process.kill());
  const log = (): Record<string, unknown>[] =>
    process.output.stderr
      .split("\n")
      .slice(0, -1)
      .map((line) => JSON.parse(line));
  await eventually(() => process.output.stderr.includes("\n"));
  expect(process.output.stderr).toContain('"listening"');
  const url = String(log()[0]?.url);
  // A connection that is kept could be used again just as the daemon closes it for being idle.
  const headers = { Authorization: `Bearer ${TOKEN}`, Connection: "close" };

  const call = async <Answer>(path: string, init?: RequestInit): Promise<Answer> => {
    const response = await fetch(url + path, { headers, ...init });
    if (!response.ok) throw new Error(`${response.status} ${await response.text()}`);
    return (await response.json()) as Answer;
  };
  const served: Served = {
    url,
    data,
    process,
    log,
    get: (route, query) => call(`${route}?${new URLSearchParams(query as Record<string, string>)}`),
    post: (route, body) => call(route, { method: "POST", body: JSON.stringify(body) }),
    reaches: (stack, state, revision) =>
      eventually(async () => {
        const { daemon, stacks } = await served.get("/api/fleet");
        const row = stacks.find(({ path }) => path === stack);
        const seen = { state: row?.state, running: row?.running, revision: revision && daemon.revision?.id };
        expect(seen, JSON.stringify({ row, daemon })).toEqual({ state, revision });
        return row ?? false;
      }),
    async events(stack) {
      const events: LiveEvent[] = [];
      const response = await fetch(`${url}/api/events${stack ? `?stack=${stack}` : ""}`, { headers });
      collect(response, events).catch(() => {});
      return events;
    },
  };
  return served;
}

async function collect(response: Response, events: LiveEvent[]): Promise<void> {
  let rest = "";
  for await (const text of response.body?.pipeThrough(new TextDecoderStream()) ?? []) {
    const frames = (rest + text).split("\n\n");
    rest = frames.pop() ?? "";
    for (const frame of frames) if (frame.startsWith("data: ")) events.push(JSON.parse(frame.slice(6)));
  }
}

export const BACKEND = 'terraform {\n  backend "local" {}\n}\n';

/** A stack whose apply runs a shell command each time that `version` changes. */
export function stackRunning(version: string, command = "true"): string {
  return `${BACKEND}
resource "terraform_data" "step" {
  triggers_replace = "${version}"
  provisioner "local-exec" {
    command = ${JSON.stringify(command)}
  }
}
`;
}

/** Holds an apply at a known point until the test lets it go on. */
export function checkpoint(): { command: string; reached(): Promise<unknown>; release(): void; passes(): string[] } {
  const directory = temporaryDirectory();
  const [reached, go, passes] = ["reached", "go", "passes"].map((name) => join(directory, name)) as [
    string,
    string,
    string,
  ];
  // It also ends once the directory is gone, so that a failed test leaves no engine behind.
  const wait = `while [ ! -e ${go} ] && [ -d ${directory} ]; do sleep 0.1; done`;
  return {
    command: `touch ${reached}; ${wait}; echo "$(cat version 2>/dev/null)" >> ${passes}`,
    reached: () => eventually(() => existsSync(reached)),
    release: () => writeFileSync(go, ""),
    passes: () => (existsSync(passes) ? readFileSync(passes, "utf8").split("\n").slice(0, -1) : []),
  };
}

/** Oldest first, one for each run that an entry stands for. */
export const outcomes = async (daemon: Served, stack: string): Promise<string[]> =>
  (await daemon.get("/api/runs", { stack })).runs
    .flatMap(({ outcome, repeats = 1 }) => Array(repeats).fill(outcome))
    .reverse();

export const inClone = (daemon: Served, path: string): string => readFileSync(join(daemon.data, "clone", path), "utf8");

/** Waits until the daemon has been round its loop a few times more. */
export async function polls(daemon: Served): Promise<void> {
  for (let seen = 0; seen < 3; seen++) {
    const before = (await daemon.get("/api/fleet")).daemon.fetchedAt;
    await eventually(async () => (await daemon.get("/api/fleet")).daemon.fetchedAt !== before);
  }
}
