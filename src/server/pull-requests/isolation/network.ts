/**
 * The network of a plan under bubblewrap: a namespace of its own, which slirp4netns connects to the outside. It belongs
 * to a user namespace above bubblewrap's, so the plan cannot change its routes.
 *
 * pasta would not do. For a socket that is bound to a device, Linux ignores a `prohibit` route and asks for the address
 * by ARP. pasta answers for any address, and slirp4netns only for its own.
 */
import { type ChildProcess, execFile, spawn } from "node:child_process";
import { readFile } from "node:fs/promises";
import type { Server } from "node:net";
import { delimiter } from "node:path";
import { promisify } from "node:util";
import { ifMissing, UserError } from "../../../base/errors.ts";
import { which } from "../../../engine/binary.ts";
import { HOW_TO_ISOLATE } from "./isolation.ts";
import { relayToLoopback } from "./loopback.ts";

/** Link-local addresses, and the others at which Alibaba and Azure give out a machine's identity. There is no IPv6. */
const METADATA = ["169.254.0.0/16", "100.100.100.200/32", "168.63.129.16/32"];
/** slirp4netns would take these to the machine's own loopback. */
const LOOPBACK = ["0.0.0.0/8", "127.0.0.0/8"];
/** Reserved for documentation. The default, 10.0.2.0/24, would hide a subnet that many clouds' networks have. */
const SUBNET = "198.51.100.0/24";
/** slirp4netns passes its port 53 on to the machine's resolver, which may be on loopback or at a metadata address. */
const RESOLVER = "198.51.100.3";
const START_MS = 60_000;

/** Runs in the namespace, and keeps it for as long as the daemon is connected. A socket stays in the namespace that made it. */
const KEEPER = `
const [ip, commands, ...ports] = process.argv.slice(1);
require("node:child_process").execFileSync(ip, ["-batch", "-"], { input: commands });
process.on("disconnect", () => process.exit());
(async () => {
  for (const port of ports) {
    const server = require("node:net").createServer();
    await new Promise((listening) => server.listen(Number(port), listening));
    await new Promise((sent) => process.send("listener", server, sent));
    server.close();
  }
  process.send("ready");
})();`;

export interface Network {
  /** Runs the command that follows it in this network, as the root of the user namespace that owns it. */
  enter: string[];
  /** What `/etc/resolv.conf` has to say there. */
  resolvConf: string;
}

/** Of the machine's loopback, only the TCP `ports` can be reached. */
export async function withNetwork<Result>(
  ports: number[],
  env: NodeJS.ProcessEnv,
  work: (network: Network) => Promise<Result>,
): Promise<Result> {
  const [slirp, ip] = [find("slirp4netns", env), find("ip", env)];
  const [unshare, nsenter] = [find("unshare", env), find("nsenter", env)];
  await refuseOldSlirp(slirp);
  const cleanUps: (() => unknown)[] = [];
  try {
    const routes = ["link set lo up", ...[...METADATA, ...LOOPBACK].map((range) => `route add prohibit ${range}`)];
    const keep = [process.execPath, "-e", KEEPER, ip, `${routes.join("\n")}\n`, ...ports.map(String)];
    const keeper = spawn(unshare, ["--user", "--map-root-user", "--net", ...keep], {
      cwd: "/",
      env: {},
      stdio: ["ignore", "ignore", "pipe", "ipc"],
    });
    cleanUps.push(() => keeper.kill("SIGKILL"));
    await started(keeper, "unshare", (ready) =>
      keeper.on("message", (_message, server) => (server ? cleanUps.push(relayToLoopback(server as Server)) : ready())),
    );

    const options = ["--configure", "--mtu=65520", `--cidr=${SUBNET}`, "--disable-host-loopback", "--enable-seccomp"];
    const router = spawn(slirp, [...options, "--ready-fd=3", "--exit-fd=4", String(keeper.pid), "tap0"], {
      cwd: "/",
      env: {},
      stdio: ["ignore", "ignore", "pipe", "pipe", "pipe"],
    });
    cleanUps.push(() => router.kill("SIGKILL"));
    await started(router, "slirp4netns", (ready) => router.stdio[3]?.once("data", ready));

    return await work({
      enter: [nsenter, `--target=${keeper.pid}`, "--user", "--net", "--preserve-credentials", "--"],
      resolvConf: `nameserver ${RESOLVER}\n${(await readFile("/etc/resolv.conf", "utf8").catch(ifMissing)) ?? ""}`,
    });
  } finally {
    for (const cleanUp of cleanUps) cleanUp();
  }
}

function find(name: string, { PATH = "" }: NodeJS.ProcessEnv): string {
  // Some systems have `ip` where only root's PATH leads.
  const path = which(name, { PATH: [PATH, "/usr/sbin", "/sbin"].join(delimiter) }, "/");
  if (path) return path;
  throw new UserError(`${name} is not on PATH, and plans need it for a network of their own`, { hint: HOW_TO_ISOLATE });
}

/** Before 4.3, libslirp passed on every port of the resolver. On Google Cloud that is the metadata service. */
async function refuseOldSlirp(slirp: string): Promise<void> {
  const { stdout } = await promisify(execFile)(slirp, ["--version"], { env: {}, timeout: START_MS });
  const [, major = 0, minor = 0] = /libslirp: (\d+)\.(\d+)/.exec(stdout)?.map(Number) ?? [];
  if (major * 1000 + minor < 4003)
    throw new UserError(`${slirp} needs libslirp 4.3 or later`, { hint: HOW_TO_ISOLATE });
}

function started(child: ChildProcess, name: string, onReady: (ready: () => void) => void): Promise<void> {
  let said = "";
  child.stderr?.setEncoding("utf8").on("data", (text: string) => {
    said = (said + text).slice(-500);
  });
  const deadline = setTimeout(() => child.kill("SIGKILL"), START_MS);
  return new Promise<void>((resolve, reject) => {
    const fail = (why: string): void =>
      reject(new UserError(`plans cannot have a network of their own here: ${why}`, { hint: HOW_TO_ISOLATE }));
    child.on("error", ({ message }) => fail(message)).on("close", () => fail(said.trim() || `${name} did not start`));
    onReady(resolve);
  }).finally(() => clearTimeout(deadline));
}
