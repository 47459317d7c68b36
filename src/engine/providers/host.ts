/** Starts providers as servers that one engine after another can attach to. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { rm } from "node:fs/promises";
import type { Readable } from "node:stream";
import { pause } from "../../base/pause.ts";
import { signalProcess } from "../../base/process-table.ts";
import type { ReusableProvider } from "./reusable.ts";

const ENDED = "holdfast-provider-ended";
/** Starts each provider. When its standard input ends, it removes the sockets that they announced, and ends them all. */
const HOST = String.raw`umask 077; n=0
for provider; do ("$provider" -debug; echo ${ENDED}) >"$0.$n" 2>/dev/null </dev/null & n=$((n + 1)); done
read -r _
sed -n 's/.*"Network":"unix","String":"\([^"]*\)".*/\1/p' "$0".* | while IFS= read -r socket; do rm -f "$socket"; done
kill -9 0`;
const START_DEADLINE_MS = 30_000;

export interface ProviderHost {
  sources: string[];
  /** The value of `TF_REATTACH_PROVIDERS`. */
  addresses: string;
  stop(): Promise<void>;
}

interface Address {
  Addr: { Network: string; String: string };
}

/** One that does not start, as an old version may not, is left to the engine. `undefined` if that is all of them. */
export async function hostProviders(
  providers: ReusableProvider[],
  { cwd, env, files, signal }: { cwd: string; env: NodeJS.ProcessEnv; files: string; signal: AbortSignal },
  lifeline: Readable,
): Promise<ProviderHost | undefined> {
  const binaries = providers.map(({ binary }) => binary);
  const host = spawn("/bin/sh", ["-c", HOST, files, ...binaries], {
    cwd,
    env: { TF_LOG_SDK: "off", TF_LOG_PROVIDER: "off", ...env, PWD: cwd },
    detached: true,
    stdio: [lifeline, "ignore", "ignore"],
  });
  await once(host, "spawn");
  let addresses: (Address | undefined)[] = [];
  const stop = async (): Promise<void> => {
    if (host.exitCode === null && host.signalCode === null) signalProcess(-(host.pid as number), "SIGKILL");
    for (const address of addresses)
      if (address?.Addr.Network === "unix") await rm(address.Addr.String, { force: true });
  };
  for (const deadline = Date.now() + START_DEADLINE_MS; Date.now() < deadline && !signal.aborted; await pause(10)) {
    const outputs = providers
      .map((_, at) => `${files}.${at}`)
      .map((file) => (existsSync(file) ? readFileSync(file, "utf8") : ""));
    addresses = outputs.map(addressIn);
    const ended = outputs.map((output) => output.includes(ENDED));
    if (addresses.some((address, at) => !address && !ended[at])) continue;
    const serving = providers.flatMap(({ source }, at) => (ended[at] ? [] : [[source, addresses[at]] as const]));
    if (serving.length === 0) break;
    return { sources: serving.map(([source]) => source), addresses: JSON.stringify(Object.fromEntries(serving)), stop };
  }
  await stop();
  return undefined;
}

/** A provider announces itself under its name in Terraform's registry, which need not be the one in the lock file. */
function addressIn(output: string): Address | undefined {
  const announced = /TF_REATTACH_PROVIDERS='(.*)'\n/.exec(output)?.[1];
  return announced ? Object.values<Address>(JSON.parse(announced))[0] : undefined;
}
