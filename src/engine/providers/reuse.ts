/** The providers that one run keeps going. Most of a plan's time goes into starting them again and again. */
import { type ChildProcessByStdio, spawn } from "node:child_process";
import { statSync } from "node:fs";
import { basename, resolve } from "node:path";
import type { Readable, Writable } from "node:stream";
import { isDeepStrictEqual } from "node:util";
import { isEngineItself, isScript } from "../binary.ts";
import type { EngineCall, Places } from "../environment.ts";
import { hostProviders, type ProviderHost } from "./host.ts";
import { providerInstallation } from "./installation.ts";
import { pinsReusableProvider, type ReusableProvider, reusableProviders, startsPrograms } from "./reusable.ts";

export interface ReuseOptions {
  /** The settings say `reuseProviders: true`, and so vouch for what Holdfast cannot check. */
  vouched: boolean;
  signal: AbortSignal;
  scratchPath(name: string): string;
  say(text: string): void;
}

interface Current {
  call: EngineCall;
  /** Of the directory that they run in. Terragrunt may make that anew. */
  inode: number | undefined;
  host: Promise<ProviderHost | undefined>;
  outlastHooks?: true;
  applied?: true;
}

export class ProviderReuse {
  readonly #options: ReuseOptions;
  #relay: ChildProcessByStdio<Writable, Readable, null> | undefined;
  #current: Current | undefined;
  #said: string | undefined;

  constructor(options: ReuseOptions) {
    this.#options = options;
  }

  /** The providers live while Holdfast, or an engine that outlives it, holds this open. */
  lifeline(): Writable {
    return this.#openRelay().stdin;
  }

  /**
   * The value of `TF_REATTACH_PROVIDERS` for an engine that starts as `call` says. Each start of Terragrunt is a new call
   * and gets new providers: its hooks may have changed the code or the credentials, and a provider may keep its clients.
   */
  async addressesFor(call: EngineCall): Promise<string | undefined> {
    if (this.#current && (await this.#canServe(this.#current, call))) this.#current.call = call;
    else this.#current = { call, inode: inodeOf(call.cwd), host: this.stop().then(() => this.#start(call)) };
    return (await this.#current.host)?.addresses;
  }

  /** Verifies the packages that an earlier `init` has installed, while Terragrunt is still on its way to the engine. */
  lookAhead({ working, data }: Places): void {
    if (!this.#current) reusableProviders(working, data).catch(() => {});
  }

  /** Says that the running providers have kept no client and no credential, so a hook cannot have outdated them. */
  outlastHooks(): void {
    if (this.#current) this.#current.outlastHooks = true;
  }

  /** For a command that calls no provider. An engine does not hash the package of one that it is told to attach to. */
  async addressesIfRunning(): Promise<string | undefined> {
    return (await this.#current?.host)?.addresses;
  }

  /** A provider remembers which kinds the cluster has, so a plan after an apply gets a new one. */
  noteApply(): void {
    if (this.#current) this.#current.applied = true;
  }

  async stop(): Promise<void> {
    const current = this.#current;
    this.#current = undefined;
    await (await current?.host.catch(() => undefined))?.stop();
  }

  async close(): Promise<void> {
    await this.stop();
    this.#relay?.stdin.destroy();
    this.#relay?.stdout.destroy();
    this.#relay = undefined;
  }

  /** Its output ends when its input does. So a command can be given the lifeline before its providers are known. */
  #openRelay(): ChildProcessByStdio<Writable, Readable, null> {
    this.#relay ??= spawn("/bin/sh", ["-c", "read -r _"], {
      env: {},
      detached: true,
      stdio: ["pipe", "pipe", "ignore"],
      // A machine that cannot start a shell fails the command itself, which says so.
    }).on("error", () => {});
    return this.#relay;
  }

  async #canServe(current: Current, call: EngineCall): Promise<boolean> {
    if (current.applied || current.call === call) return !current.applied;
    if (!current.outlastHooks || current.inode !== inodeOf(call.cwd) || !isDeepStrictEqual(current.call, call))
      return false;
    const { providers } = await chooseProviders(call, this.#options.vouched);
    return isDeepStrictEqual(
      (await current.host)?.sources,
      providers.map(({ source }) => source),
    );
  }

  async #start(call: EngineCall): Promise<ProviderHost | undefined> {
    const { vouched, signal, scratchPath, say } = this.#options;
    const { cwd, env } = call;
    if (env.TF_REATTACH_PROVIDERS || !pinsReusableProvider(cwd)) return undefined;
    const { providers, obstacle } = await chooseProviders(call, vouched);
    const site = { cwd, env, files: scratchPath("providers"), signal };
    const host = providers.length > 0 ? await hostProviders(providers, site, this.#openRelay().stdout) : undefined;
    const names = host?.sources.join(", ") ?? "no provider";
    const text = `reusing ${names}${obstacle ? `: ${obstacle}` : ""}`;
    if (text !== this.#said) say(text);
    this.#said = text;
    return host;
  }
}

function inodeOf(directory: string): number | undefined {
  return statSync(directory, { throwIfNoEntry: false })?.ino;
}

async function chooseProviders(
  call: EngineCall,
  vouched: boolean,
): Promise<{ providers: ReusableProvider[]; obstacle: string | undefined }> {
  const data = resolve(call.cwd, call.env.TF_DATA_DIR || ".terraform");
  const obstacle = await obstacleTo(call, data, vouched);
  return { providers: obstacle ? [] : await reusableProviders(call.cwd, data), obstacle };
}

async function obstacleTo(
  { engine, cwd, env }: EngineCall,
  data: string,
  vouched: boolean,
): Promise<string | undefined> {
  // A wrapper can give the engine other credentials, or another cluster, than a reused provider would get.
  if (vouched ? isScript(engine) : !(await isEngineItself(engine))) return `${basename(engine)} may be a wrapper`;
  if (providerInstallation(env).config?.includes("dev_overrides")) return "the engine has dev_overrides";
  if (vouched) return undefined;
  if (Object.entries(env).some(([name, value]) => /^TF_LOG($|_PROVIDER)/.test(name) && !/^(off)?$/i.test(value ?? "")))
    return "their log would be lost";
  return startsPrograms(cwd, data) ? "the stack runs programs, and an engine among them would attach too" : undefined;
}
