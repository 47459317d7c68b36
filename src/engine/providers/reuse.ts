/** The providers that one run keeps going. Most of a plan's time goes into starting them again and again. */
import { type ChildProcessByStdio, spawn } from "node:child_process";
import { basename, resolve } from "node:path";
import type { Readable, Writable } from "node:stream";
import { isEngineItself, isScript } from "../binary.ts";
import type { EngineCall } from "../environment.ts";
import { hostProviders, type ProviderHost } from "./host.ts";
import { providerInstallation } from "./installation.ts";
import { pinsReusableProvider, reusableProviders, startsPrograms } from "./reusable.ts";

export interface ReuseOptions {
  /** The settings say `reuseProviders: true`, and so vouch for what Holdfast cannot check. */
  vouched: boolean;
  signal: AbortSignal;
  scratchPath(name: string): string;
  say(text: string): void;
}

export class ProviderReuse {
  readonly #options: ReuseOptions;
  #relay: ChildProcessByStdio<Writable, Readable, null> | undefined;
  #current: { call: EngineCall; host: Promise<ProviderHost | undefined>; applied?: true } | undefined;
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
   * and gets new providers: its hooks may have changed the code or the credentials, and a provider keeps its clients.
   */
  async addressesFor(call: EngineCall): Promise<string | undefined> {
    if (this.#current?.call !== call || this.#current.applied)
      this.#current = { call, host: this.stop().then(() => this.#start(call)) };
    return (await this.#current.host)?.addresses;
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

  async #start(call: EngineCall): Promise<ProviderHost | undefined> {
    const { vouched, signal, scratchPath, say } = this.#options;
    const { cwd, env } = call;
    if (env.TF_REATTACH_PROVIDERS || !pinsReusableProvider(cwd)) return undefined;
    const data = resolve(cwd, env.TF_DATA_DIR || ".terraform");
    const obstacle = await obstacleTo(call, data, vouched);
    const providers = obstacle ? [] : await reusableProviders(cwd, data);
    const site = { cwd, env, files: scratchPath("providers"), signal };
    const host = providers.length > 0 ? await hostProviders(providers, site, this.#openRelay().stdout) : undefined;
    const names = host?.sources.join(", ") ?? "no provider";
    const text = `reusing ${names}${obstacle ? `: ${obstacle}` : ""}`;
    if (text !== this.#said) say(text);
    this.#said = text;
    return host;
  }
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
