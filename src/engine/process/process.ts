/**
 * One engine command as a process that does not need Holdfast: in a session of its own, writing to files. An engine
 * that writes to a dead parent's pipe dies at its next line, before it has saved state.
 */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, closeSync, existsSync, openSync, readFileSync, writeFileSync } from "node:fs";
import type { Duplex, Writable } from "node:stream";
import { pause } from "../../base/pause.ts";
import { identify, livenessOf, type ProcessId } from "../../base/process-id.ts";
import { type Process, processTable, signalProcess } from "../../base/process-table.ts";

const POLL_MS = 100;
const LAST_SIGNAL = 64;
/** The file descriptor at which a command, and all that it starts, has its end of the channel. */
export const CHANNEL_FD = 4;

export interface EngineProcess {
  /** The wrapper, which leads the process group. */
  id: ProcessId;
  /** The stem of its files: `.out`, `.err`, `.exit`. */
  files: string;
  /** Resolves when the wrapper exits, where it is our child. */
  exited?: Promise<unknown>;
  /** Our end of the channel, if one was asked for. */
  channel?: Duplex | undefined;
}

/** `died`: it was killed, or nothing tells how it ended, so it may have left a lock or unrecorded resources. */
export type Exit = number | "unstarted" | "died";

export interface Launch {
  argv: string[];
  cwd: string;
  env: NodeJS.ProcessEnv;
  files: string;
  /** Held open for as long as the engine runs. */
  lifeline?: Writable | undefined;
  /** Whether it gets a socket to Holdfast. It must not need an answer. */
  channel?: boolean;
}

/**
 * The wrapper waits for a line on stdin, so that the process is on record before it does anything, and leaves the exit
 * code where a later Holdfast can find it. A shell drops variables such as `TF_VAR_api-key`, so those travel inside
 * others, and stay out of the wrapper's arguments.
 */
function wrap(env: NodeJS.ProcessEnv): { script: string; env: NodeJS.ProcessEnv } {
  const odd = Object.entries(env).filter(([name, value]) => value !== undefined && !/^[a-z_]\w*$/i.test(name));
  const carriers = odd.map(([name, value], index) => [`HOLDFAST_CARRIED_${index}`, `${name}=${value}`]);
  const restore = carriers.length > 0 ? `/usr/bin/env -- ${carriers.map(([name]) => `"$${name}"`).join(" ")} ` : "";
  return {
    script: `if read -r _; then ${restore}"$@" </dev/null 3>&-; code=$?; else code=unstarted; fi; echo "$code" >"$0.exit"`,
    env: { ...env, ...Object.fromEntries(carriers) },
  };
}

/** If `record` throws, the command never starts. */
export async function launch(command: Launch, record: (id: ProcessId) => Promise<void>): Promise<EngineProcess> {
  const { argv, cwd, files, lifeline } = command;
  const { script, env } = wrap({ ...command.env, PWD: cwd });
  const outputs = ["out", "err"].map((suffix) => openSync(`${files}.${suffix}`, "w", 0o600));
  writeFileSync(`${files}.exit`, "", { mode: 0o600 });
  const child = spawn("/bin/sh", ["-c", script, files, ...argv], {
    cwd,
    env,
    detached: true,
    stdio: ["pipe", ...outputs, lifeline ?? "ignore", command.channel ? "pipe" : "ignore"],
  });
  for (const descriptor of outputs) closeSync(descriptor);
  await once(child, "spawn");
  const exited = once(child, "exit");
  const id = identify(child.pid as number);
  // A wrapper that was killed cannot be written to; its missing exit code says so.
  child.stdin?.on("error", () => {});
  try {
    await record(id);
  } catch (error) {
    child.stdin?.end();
    await exited;
    throw error;
  }
  child.stdin?.end("\n");
  return { id, files, exited, channel: (child.stdio[CHANNEL_FD] as Duplex | null) ?? undefined };
}

export interface Watch {
  signal: AbortSignal;
  /** When to interrupt it, as a time in milliseconds. */
  deadline: number;
  /** How long it may then take to save state before it is killed. */
  grace: number;
  onTick(): void;
}

export interface Ending {
  exit: Exit;
  stopped?: "interrupted" | "deadline";
}

/** Follows a process to its end, whether this Holdfast started it or a dead one did. */
export async function follow(running: EngineProcess, watch: Watch): Promise<Ending> {
  let stop: { why: NonNullable<Ending["stopped"]>; at: number } | undefined;
  let exited = running.exited;
  while (isRunning(running.id)) {
    watch.onTick();
    if (watch.signal.aborted) stop ??= { why: "interrupted", at: Date.now() };
    if (Date.now() > watch.deadline) stop ??= { why: "deadline", at: Date.now() };
    if (stop && Date.now() - stop.at > watch.grace) signalProcess(-running.id.pid, "SIGKILL");
    else if (stop) interruptOnce(running);
    const woken = new AbortController();
    await Promise.race([pause(POLL_MS, woken.signal), ...(exited ? [exited.then(() => (exited = undefined))] : [])]);
    woken.abort();
  }
  watch.onTick();
  const exit = exitOf(running.files);
  if (exit !== 0) endSurvivors(running.id, stop !== undefined);
  return { exit, ...(stop && { stopped: stop.why }) };
}

function exitOf(files: string): Exit {
  const text = textOf(`${files}.exit`);
  if (text === "unstarted") return text;
  const bySignal = Number(text) > 128 && Number(text) <= 128 + LAST_SIGNAL;
  return text === "" || bySignal ? "died" : Number(text);
}

function textOf(file: string): string {
  return existsSync(file) ? readFileSync(file, "utf8").trim() : "";
}

export function isEngine({ name }: Process): boolean {
  return /^(tofu|terraform)(?!-prov|-ls)/.test(name);
}

/** The engine can outlive its wrapper, and then it still counts. */
export function isRunning(id: ProcessId): boolean {
  if (livenessOf(id) === "alive") return true;
  return survivors(id).some((member) => isEngine(member) || member.name === "terragrunt");
}

/** What is left of a group whose leader is gone. */
function survivors(id: ProcessId): Process[] {
  if (livenessOf(id) !== "dead") return [];
  const members = groupOf(id);
  const reused = members.some(({ pid }) => pid === id.pid);
  return reused ? [] : members;
}

function groupOf({ pid }: ProcessId): Process[] {
  try {
    process.kill(-pid, 0);
  } catch {
    return [];
  }
  return processTable().filter(({ group }) => group === pid);
}

/**
 * A second interrupt makes an engine quit without saving state. So the signal goes to the engine alone, not to a
 * Terragrunt or version manager that would pass it on, and a file remembers who had it for any later Holdfast. An
 * engine that a wrapper starts afterwards gets its own.
 */
function interruptOnce({ id, files }: EngineProcess): void {
  const record = `${files}.interrupted`;
  const done = textOf(record).split("\n").filter(Boolean).map(Number);
  const members = groupOf(id);
  const engines = members.filter(isEngine);
  const innermost = engines.filter(({ pid }) => !engines.some(({ parent }) => parent === pid));
  const wrappers = done.length === 0 ? members.filter(({ parent }) => parent === id.pid) : [];
  for (const { pid } of innermost.length > 0 ? innermost : wrappers) {
    if (done.includes(pid)) continue;
    appendFileSync(record, `${pid}\n`, { mode: 0o600 });
    signalProcess(pid, "SIGINT");
  }
}

/**
 * The providers of a killed engine run on for ever, and may still be creating things. What the provisioners of a
 * `stopped` one have started gets the interrupt that a terminal would have given it.
 */
function endSurvivors(id: ProcessId, stopped: boolean): void {
  for (const { pid, name } of survivors(id)) {
    if (name.startsWith("terraform-prov")) signalProcess(pid, "SIGKILL");
    else if (stopped) signalProcess(pid, "SIGINT");
  }
}
