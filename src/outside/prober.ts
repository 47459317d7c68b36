/** Asks sources for their versions with no engine: once for each source, however many stacks read it. */
import { resolve } from "node:path";
import { startDeadline } from "../base/deadline.ts";
import { digest } from "../base/digest.ts";
import { formatDuration } from "../base/duration.ts";
import { UserError } from "../base/errors.ts";
import { maskUrls } from "../base/secrets.ts";
import { shorten } from "../base/words.ts";
import { ClientPool } from "../kube/client-pool.ts";
import type { OutsideInput, Source, Version } from "../ledger/outside-inputs.ts";
import type { Adapter, Server } from "./adapter.ts";
import { follow, variablesIn } from "./recipe.ts";

/** For all the sources of one server together. */
const DEADLINE_MS = 15_000;
const LONGEST_REASON = 200;

/** Loaded when needed, since a sync with nothing to do is mostly start-up. */
const ADAPTERS: { [Kind in Source["kind"]]?: () => Promise<Adapter<Extract<Source, { kind: Kind }>>> } = {
  vault: async () => (await import("./adapters/vault.ts")).vault,
  kubernetes: async () => (await import("./adapters/kubernetes.ts")).objects,
  cluster: async () => (await import("./adapters/kubernetes.ts")).cluster,
  "local-state": async () => (await import("./adapters/local-state.ts")).localState,
  "kubernetes-state": async () => (await import("./adapters/kubernetes-state.ts")).kubernetesState,
  "pg-state": async () => (await import("./adapters/pg-state.ts")).pgState,
  "s3-state": async () => (await import("./adapters/s3-state.ts")).s3State,
  git: async () => (await import("./adapters/git-ref.ts")).gitRef,
};

export interface Probe extends Pick<OutsideInput, "source" | "access"> {
  /** Stacks with the same environment should pass the same object. */
  environment: Environment;
}

/** Gives a stack's environment. Variables that a command supplies are there only if `needs` asks for them. */
export type Environment = (needs: (variable: string) => boolean) => Promise<NodeJS.ProcessEnv>;

/** `server` is a hash of the address. */
export type Sighting = { version: Version; server: string } | { failure: string };

export function canProbe({ kind }: Source): boolean {
  return kind in ADAPTERS;
}

/** It keeps its connections and sign-ins until it is closed. */
export class Prober {
  readonly #root: string;
  readonly #signal: AbortSignal | undefined;
  readonly #pool = new ClientPool();
  readonly #reached = new Map<Environment, Map<string, Promise<Server>>>();
  readonly #servers = new Map<string, Server>();

  constructor(root: string, signal: AbortSignal | undefined) {
    this.#root = root;
    this.#signal = signal;
  }

  /** One sighting for each probe. */
  async probe(probes: Probe[]): Promise<Sighting[]> {
    const reached = await Promise.all(probes.map((probe) => this.serverOf(probe).catch(failure)));
    const wanted = new Map<Server, Map<string, Source>>();
    for (const [at, { source }] of probes.entries()) {
      const server = reached[at] as Server | Sighting;
      if ("address" in server)
        wanted.set(server, (wanted.get(server) ?? new Map()).set(JSON.stringify(source), source));
    }
    const answers = new Map(
      await Promise.all(
        [...wanted].map(async ([server, sources]) => [server, await this.#ask(server, sources)] as const),
      ),
    );
    return probes.map(({ source }, at) => {
      const server = reached[at] as Server | Sighting;
      return "address" in server ? (answers.get(server)?.get(JSON.stringify(source)) as Sighting) : server;
    });
  }

  /** As a server's `confirms`. A failure tells nothing. */
  async confirms(probe: Probe, saw: unknown): Promise<boolean | undefined> {
    const deadline = startDeadline(DEADLINE_MS, this.#signal);
    try {
      return await (await this.serverOf(probe)).confirms(probe.source, saw, deadline.signal);
    } catch (error) {
      if (!deadline.signal.aborted) failure(error);
      return undefined;
    } finally {
      deadline.clear();
    }
  }

  /** Most stacks of a fleet reach a server in one way, which is worked out once. */
  serverOf(probe: Probe): Promise<Server> {
    const { source, access, environment } = probe;
    const known = this.#reached.get(environment) ?? new Map<string, Promise<Server>>();
    this.#reached.set(environment, known);
    const way = JSON.stringify([source.kind, access]);
    const server = known.get(way) ?? this.#connect(probe);
    known.set(way, server);
    return server;
  }

  async close(): Promise<void> {
    await Promise.all([...this.#servers.values()].map((server) => server.close?.()));
    this.#pool.close();
  }

  async #connect({ source, access, environment }: Probe): Promise<Server> {
    const adapter = (await ADAPTERS[source.kind]?.()) as Adapter;
    const ofUnit = Object.entries(access.variables ?? {}).filter(
      ([name]) => adapter.variables.test(name) || name === "HOME",
    );
    const named = [...Object.values(access.arguments), ...ofUnit.map(([, recipe]) => recipe)].flatMap(variablesIn);
    const outer = await environment((name) => adapter.variables.test(name) || named.includes(name));
    const places = { root: this.#root, env: outer };
    const { given, complete: hasArguments } = follow(access, places);
    const found = follow({ arguments: Object.fromEntries(ofUnit) }, places);
    // One that cannot be found is unset: this environment's value is meant for another server.
    const env = { ...outer, ...Object.fromEntries(ofUnit.map(([name]) => [name, found.given[name]?.toString()])) };
    const complete = hasArguments && found.complete;
    const bearing = Object.entries(env).filter(
      ([name]) => adapter.variables.test(name) || /^HOME$|_proxy$/i.test(name),
    );
    const key = digest([source.kind, given, complete, access.directory, Object.fromEntries(bearing)]);
    const directory = resolve(this.#root, access.directory ?? ".");
    const server =
      this.#servers.get(key) ??
      adapter.connect(given, { root: this.#root, directory, env, complete, pool: this.#pool });
    this.#servers.set(key, server);
    return server;
  }

  async #ask(server: Server, sources: Map<string, Source>): Promise<Map<string, Sighting>> {
    const deadline = startDeadline(DEADLINE_MS, this.#signal);
    const { signal } = deadline;
    const hash = digest(server.address).slice(0, 12);
    const silence = { failure: `${server.address} did not answer within ${formatDuration(DEADLINE_MS)}` };
    const sightings = await Promise.all(
      server.versionsOf([...sources.values()], signal).map((answer) =>
        answer.then(
          (version): Sighting => ({ version, server: hash }),
          (error: unknown) => (signal.aborted ? silence : failure(error)),
        ),
      ),
    ).finally(deadline.clear);
    return new Map([...sources.keys()].map((key, at) => [key, sightings[at] as Sighting]));
  }
}

function failure(error: unknown): Sighting {
  // A system error, such as a certificate file that cannot be read, is no bug either.
  if (!(error instanceof UserError || (error instanceof Error && "code" in error))) throw error;
  return { failure: shorten(maskUrls(error.message.split("\n")[0] ?? ""), LONGEST_REASON) };
}
