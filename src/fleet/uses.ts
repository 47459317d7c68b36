/** Which stacks use a file, a module or a provider. It reads files alone. */
import { basename, resolve } from "node:path";
import { parseLockFile } from "../engine/providers/lock-file.ts";
import { isWithin, nameIn, readText, type Tree } from "../git/tree.ts";
import { LOCK_FILE } from "../hcl/module-files.ts";
import { type Discovered, type Discovery, discover } from "./discover.ts";
import { providerSource, remoteModule } from "./inputs/requirements.ts";
import type { Settings } from "./settings/schema.ts";

interface Use {
  path: string;
  directory: string;
  kind: "file" | "module" | "provider";
  /** What the query was found to name. */
  source: string;
  /** A provider's locked version, or else its constraints. A remote module's version or ref. */
  version?: string | undefined;
}

export interface Uses {
  stacks: Use[];
  /** Stacks with an error, which may use more than could be seen. */
  unreadable: string[];
}

type Found = Omit<Use, "path" | "directory">;

/** A path is tried from `cwd`, and then from the fleet's root. A word may name things of several kinds, and all count. */
export function findUses(
  tree: Tree,
  query: string,
  { settings, env, cwd = tree.root }: { settings: Settings; env: NodeJS.ProcessEnv; cwd?: string },
): Uses {
  const { stacks, source } = discover(tree, settings, env);
  const usersOf = (from: string): Found[][] => stacks.map((stack) => pathUses(source, stack, resolve(from, query)));
  const fromHere = usersOf(cwd);
  const byPath = fromHere.some((found) => found.length > 0) ? fromHere : usersOf(tree.root);
  return {
    stacks: stacks.flatMap((stack, index) => {
      const found = [...(byPath[index] ?? []), ...moduleUses(tree, stack, query), ...providerUses(tree, stack, query)];
      const distinct = new Map(found.map((one) => [`${one.source} ${one.version}`, one]));
      return [...distinct.values()].map((one) => ({ path: stack.path, directory: stack.directory, ...one }));
    }),
    unreadable: stacks.filter(({ examined }) => examined.errors.length > 0).map(({ path }) => path),
  };
}

/** A directory is used if any file in it is. */
function pathUses({ tree, scopes }: Discovery["source"], { examined }: Discovered, target: string): Found[] {
  const source = nameIn(tree, target);
  const isInside = (file: string): boolean => isWithin(target, resolve(tree.root, file));
  const used = examined.inputs.some(({ name, kind, hash }) => {
    if (kind === "variable" || hash === "absent") return false;
    const members = kind === "glob" ? scopes.get(hash)?.files : undefined;
    return members ? [...members.keys()].some(isInside) : isInside(name);
  });
  return used ? [{ kind: examined.modules.includes(target) ? "module" : "file", source }] : [];
}

/** A local module goes by its directory's name too, and a remote one by any run of whole parts of its address. */
function moduleUses(tree: Tree, { directory: own, examined }: Discovered, query: string): Found[] {
  if (/^\.{0,2}\//.test(query)) return [];
  const wanted = remoteModule(query);
  const local = examined.modules
    .filter((directory) => basename(directory) === query && nameIn(tree, directory) !== own)
    .map((directory): Found => ({ kind: "module", source: nameIn(tree, directory) }));
  const remote = examined.requirements.filter(({ kind, source, version }) => {
    if (kind !== "module" || (wanted.version !== undefined && wanted.version !== version)) return false;
    // The last part of a registry address is a provider's name, and not the module's.
    const isRegistry = /^(tfr:\/\/[^/]*\/)?[\w-]+\/[\w-]+\/[\w-]+(\/\/|$)/.test(source);
    const named = isRegistry && !query.includes("/") ? source.replace(/(?<=\w)\/[\w-]+(?=\/\/|$)/, "") : source;
    return partsOf(named).includes(partsOf(wanted.source));
  });
  return [...local, ...remote];
}

/** `/github.com/acme/modules/vpc/`, however the address is spelled. */
function partsOf(address: string): string {
  const plain = address.replace(/^(\w+::)?(\w+:\/\/)?(git@)?/, "").replace(/\.git(?=\/|$)/, "");
  return `/${plain}/`.toLowerCase().replace(/[/:]+/g, "/");
}

/** The lock file also has the providers that only remote modules ask for. */
function providerUses(tree: Tree, { examined }: Discovered, query: string): Found[] {
  if (/^\.{0,2}\//.test(query)) return [];
  const isNamed = (source: string): boolean =>
    query.includes("/") ? source === providerSource(query) : source.endsWith(`/${query.toLowerCase()}`);
  const lockFile = examined.inputs.find(({ name, hash }) => basename(name) === LOCK_FILE && hash !== "absent");
  const locked = parseLockFile((lockFile && readText(tree, lockFile.name)) ?? "");
  const required = examined.requirements.filter(({ kind }) => kind === "provider");
  const sources = new Set([...required, ...locked].map(({ source }) => providerSource(source)));
  return [...sources].filter(isNamed).map((source) => {
    const constraints = required.flatMap((one) => (one.source === source ? (one.version ?? []) : []));
    const pinned = locked.find((one) => providerSource(one.source) === source)?.version;
    return { kind: "provider", source, version: pinned ?? (constraints.join(", ") || undefined) };
  });
}
