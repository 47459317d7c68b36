/** The allow-list: what a plan under bubblewrap can read of this machine. It can write none of it. */
import { existsSync, readdirSync, readFileSync, realpathSync } from "node:fs";
import { dirname, isAbsolute, join, resolve } from "node:path";
import { whichAll } from "../../../engine/binary.ts";
import { foldersOf } from "../../../engine/versions/installed.ts";
import { TOOLS, type Tool } from "../../../engine/versions/tools.ts";
import type { Host } from "./isolation.ts";
import { holdfastCommand } from "./local-worker.ts";

const PROGRAM_FOLDERS = ["bin", "sbin", "lib", "lib32", "lib64", "libexec", "share"];
/** Names, users, the time zone and public certificates. Whole folders such as `ssl` hold private keys too. */
const IN_ETC = [
  ...["alternatives", "ld.so.cache", "localtime", "passwd", "group"],
  ...["hosts", "resolv.conf", "nsswitch.conf", "gai.conf", "services", "ssh/ssh_known_hosts"],
  ...["ssl/certs", "ssl/cert.pem", "ssl/openssl.cnf", "ca-certificates", "crypto-policies"],
  ...["pki/ca-trust", "pki/tls/certs", "pki/tls/cert.pem"],
];

export const SYSTEM_PATHS = [
  ...["/", "/usr", "/usr/local"].flatMap((prefix) => PROGRAM_FOLDERS.map((name) => join(prefix, name))),
  ...IN_ETC.map((name) => join("/etc", name)),
  "/nix/store",
];

/** A mirror is laid out as host/namespace/name/version/platform. */
const MIRROR_DEPTH = 5;

/** Node with its libraries, and Holdfast's own code with its packages. */
export function holdfastPaths(): string[] {
  const [node, script] = holdfastCommand();
  const libraries = readFileSync("/proc/self/maps", "utf8").match(/\/.*\.so(\.[\d.]+)?$/gm) ?? [];
  const paths = [node, ...libraries.map((file) => dirname(file)), dirname(script), join(script, "../../package.json")];
  for (let folder = script; folder !== "/"; folder = dirname(folder)) paths.push(join(dirname(folder), "node_modules"));
  return paths;
}

/** Single programs and not the folders on PATH, where a script may hold a credential. */
export function programPaths({ env, settings }: Host): string[] {
  const tools = Object.keys(TOOLS) as Tool[];
  const engines = [settings, ...settings.stacks.flatMap((entry) => [entry, ...Object.values(entry.deployments ?? {})])]
    .flatMap(({ engine }) => engine ?? [])
    // Any other path is in the repository.
    .filter((engine) => isAbsolute(engine) || !engine.includes("/"));
  return [
    ...[...tools, ...engines, "git", "helm", "kubectl"].flatMap((name) => whichAll(name, env, "/")),
    ...tools.flatMap((tool) => foldersOf(tool, env)),
  ];
}

/** A mirror of providers, and the packages elsewhere that its links lead to. */
export function mirrorPaths(mirror: string): string[] {
  const linksIn = (folder: string, depth: number): string[] =>
    readdirSync(folder, { withFileTypes: true }).flatMap((entry) => {
      const path = resolve(folder, entry.name);
      if (entry.isSymbolicLink()) return existsSync(path) ? realpathSync(path) : [];
      return entry.isDirectory() && depth < MIRROR_DEPTH ? linksIn(path, depth + 1) : [];
    });
  return existsSync(mirror) ? [mirror, ...linksIn(mirror, 1)] : [];
}
