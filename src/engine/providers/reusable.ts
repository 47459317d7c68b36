/** Decides which providers can serve a whole run from one process. */
import { createHash } from "node:crypto";
import { createReadStream, existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import { pipeline } from "node:stream/promises";
import { sha256 } from "../../base/digest.ts";
import type { Block, Body } from "../../hcl/ast.ts";
import { readModuleFiles } from "../../hcl/module-files.ts";
import { attributeOf, blocksOf, referenceOf, stringOf, walkBody, walkExpression } from "../../hcl/walk.ts";
import { type PinnedProvider, packagePath, pinnedProviders } from "./lock-file.ts";

/** Each engine configures them again, and Vault's then makes a new child token: an apply never runs on its plan's. */
const REUSABLE = /\/hashicorp\/(kubernetes|helm|vault)$/;
/** By name, the providers whose job is to run a program of the user's. */
const RUNS_PROGRAMS = /(external|shell|exec|script|command|cmd|toolbox|ansible|terraform|terragrunt|tofu)[^/]*$/;

export interface ReusableProvider {
  source: string;
  binary: string;
}

export function pinsReusableProvider(directory: string): boolean {
  return pinnedProviders(directory).some(({ source }) => REUSABLE.test(source));
}

/** `data` is the engine's data directory, after `init`. */
export async function reusableProviders(directory: string, data: string): Promise<ReusableProvider[]> {
  const pinned = pinnedProviders(directory).filter(({ source }) => REUSABLE.test(source));
  if (pinned.length === 0) return [];
  const modules = moduleDirectories(directory, data).map((module) => readModuleFiles(module));
  if (modules.flat().some(({ diagnostics }) => diagnostics.length > 0)) return [];
  const [root = [], ...children] = modules.map((files) => files.map(({ body }) => body));
  const reusable: ReusableProvider[] = [];
  for (const provider of pinned) {
    const binary = hasOneKnownConfiguration(provider.source, root, children) && (await verifiedBinary(provider, data));
    if (binary) reusable.push({ source: provider.source, binary });
  }
  return reusable;
}

/** Such a program inherits the providers' addresses. If it ran an engine, that would give them its own configuration. */
export function startsPrograms(directory: string, data: string): boolean {
  if (pinnedProviders(directory).some(({ source }) => RUNS_PROGRAMS.test(source))) return true;
  return moduleDirectories(directory, data)
    .flatMap((module) => readModuleFiles(module))
    .flatMap(({ body }) => [...blocksOf(body, "resource"), ...blocksOf(body, "removed")])
    .some(({ body }) => blocksOf(body, "provisioner").length > 0 || attributeOf(body, "provisioner") !== undefined);
}

/** The root first, then every module that `init` installed, remote ones included. */
function moduleDirectories(root: string, data: string): string[] {
  const manifest = join(data, "modules", "modules.json");
  const modules: { Dir: string }[] = existsSync(manifest) ? JSON.parse(readFileSync(manifest, "utf8")).Modules : [];
  return [...new Set([root, ...modules.map(({ Dir }) => resolve(root, Dir))])];
}

/** One process has one configuration at a time: a second would send the first one's resources to its own cluster. */
function hasOneKnownConfiguration(source: string, root: Body[], children: Body[][]): boolean {
  const type = source.slice(source.lastIndexOf("/") + 1);
  const configurationsIn = (module: Body[]): Block[] => {
    const names = localNames(type, module);
    return module
      .flatMap((body) => blocksOf(body, "provider"))
      .filter(({ labels: [name = ""] }) => names.includes(name));
  };
  const renamed = [root, ...children].some((module) => localNames(type, module).length > 1);
  const [only, ...more] = configurationsIn(root);
  if (renamed || more.length > 0 || children.some((module) => configurationsIn(module).length > 0)) return false;
  if (!only) return true;
  return !attributeOf(only.body, "alias") && !attributeOf(only.body, "for_each") && isKnownBeforePlan(only.body, root);
}

function localNames(type: string, module: Body[]): string[] {
  const required = module
    .flatMap((body) => blocksOf(body, "terraform"))
    .flatMap(({ body }) => blocksOf(body, "required_providers"));
  const names = new Set([type]);
  for (const { name, value } of required.flatMap(({ body }) => body.attributes)) {
    walkExpression(value, (node) => {
      if (stringOf(node)?.toLowerCase().endsWith(`/${type}`)) names.add(name);
    });
  }
  return [...names];
}

/** Whether it rests on nothing but variables and paths, directly or through locals. */
function isKnownBeforePlan(configuration: Body, root: Body[]): boolean {
  const locals = root.flatMap((body) => blocksOf(body, "locals")).flatMap(({ body }) => body.attributes);
  const followed = new Set<string | undefined>();
  let known = true;
  const visit: Parameters<typeof walkBody>[1] = (node) => {
    const [scope, name] = referenceOf(node) ?? [];
    if (scope === undefined) return true;
    if (scope !== "local") known &&= ["var", "path", "terraform"].includes(scope);
    else if (!followed.has(name)) {
      followed.add(name);
      for (const local of locals) if (name === undefined || local.name === name) walkExpression(local.value, visit);
    }
    if (node.kind === "traversal")
      for (const step of node.steps) if (step.kind === "index") walkExpression(step.key, visit);
    return false;
  };
  walkBody(configuration, visit);
  return known;
}

/** An engine that attaches to a running provider skips its own check of the package against the lock file. */
async function verifiedBinary(provider: PinnedProvider, data: string): Promise<string | undefined> {
  const directory = packagePath(join(data, "providers"), provider);
  if (!existsSync(directory)) return undefined;
  const files = readdirSync(directory, { recursive: true, encoding: "utf8" })
    .filter((name) => statSync(join(directory, name)).isFile())
    .sort();
  const lines = await Promise.all(files.map(async (name) => `${await hashOf(join(directory, name))}  ${name}\n`));
  const h1 = `h1:${Buffer.from(sha256(lines.join("")), "hex").toString("base64")}`;
  const binary = files.find((name) => name.startsWith("terraform-provider-"));
  return binary !== undefined && provider.hashes.includes(h1) ? join(directory, binary) : undefined;
}

/** By the file's identity and change time. Every stack links to the same cached binary, of some 100 MB. */
const hashes = new Map<string, Promise<string>>();

function hashOf(file: string): Promise<string> {
  const { dev, ino, size, ctimeMs } = statSync(file);
  const key = [dev, ino, size, ctimeMs].join();
  const known = hashes.get(key);
  if (known) return known;
  const hash = createHash("sha256");
  const reading = pipeline(createReadStream(file, { highWaterMark: 1 << 20 }), hash).then(() => hash.digest("hex"));
  hashes.set(key, reading);
  // A read that failed once, as for want of file descriptors, must not fail every later run of a daemon.
  reading.catch(() => hashes.delete(key));
  return reading;
}
