/** A worker on this machine. It reads its order and the archive from standard input, and prints its answer. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { realpathSync } from "node:fs";
import { mkdir, mkdtemp } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { UserError } from "../../../base/errors.ts";
import { parseJson } from "../../../base/json.ts";
import { withOutput } from "../../../base/shell.ts";
import { Unplannable } from "../failures.ts";
import type { Order } from "../worker/messages.ts";
import type { Host, Watch } from "./isolation.ts";

export const MAX_LOCAL_BYTES = 512 * 2 ** 20;
const MAX_ANSWER_BYTES = 16 * 2 ** 20;
const LAST_OUTPUT_CHARS = 2000;
const GRACE_MS = 10_000;

export interface Program {
  argv: string[];
  env: NodeJS.ProcessEnv;
}

/** The Node and the script that this process runs. */
export function holdfastCommand(): [node: string, script: string] {
  return [process.execPath, realpathSync(process.argv[1] ?? "")];
}

export function scratchParent({ data }: Host): string {
  return data === undefined ? tmpdir() : join(data, "review", "workers");
}

export async function newScratch(host: Host): Promise<string> {
  await mkdir(scratchParent(host), { recursive: true });
  return mkdtemp(join(scratchParent(host), "holdfast-plan-"));
}

export async function askWorker(
  { argv: [program = "", ...args], env }: Program,
  order: Order,
  archive: Buffer,
  { signal, onOutput }: Watch,
): Promise<unknown> {
  signal.throwIfAborted();
  const child = spawn(program, args, { cwd: "/", env });
  const answer: Buffer[] = [];
  let size = 0;
  let lastOutput = "";
  let killing: NodeJS.Timeout | undefined;
  const stop = (): void => {
    child.kill("SIGTERM");
    killing ??= setTimeout(() => child.kill("SIGKILL"), GRACE_MS);
  };
  child.stdout.on("data", (chunk: Buffer) => {
    size += chunk.length;
    if (size <= MAX_ANSWER_BYTES) answer.push(chunk);
    else stop();
  });
  child.stderr.setEncoding("utf8").on("data", (text: string) => {
    lastOutput = (lastOutput + text).slice(-LAST_OUTPUT_CHARS);
    onOutput(text);
  });
  // A worker that fails may not have read its input.
  child.stdin.on("error", () => {}).write(`${JSON.stringify(order)}\n`);
  child.stdin.end(archive);
  signal.addEventListener("abort", stop);
  try {
    const [code, killedBy] = await once(child, "close");
    signal.throwIfAborted();
    if (size > MAX_ANSWER_BYTES) throw new Unplannable(`its result is larger than ${MAX_ANSWER_BYTES / 2 ** 20} MiB`);
    if (code !== 0) throw new UserError(withOutput(`its worker ended with ${killedBy ?? code}`, lastOutput));
    return parseJson(Buffer.concat(answer).toString());
  } finally {
    signal.removeEventListener("abort", stop);
    clearTimeout(killing);
  }
}
