import { hash } from "node:crypto";
import { existsSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";

/**
 * Where Terragrunt last ran the engine for a unit: a copy in its cache, or the unit's own directory. Earlier sources
 * leave their copies behind.
 */
export function workingDirectoryOf(unit: string, deployment?: string): string {
  const changed = (copy: string): number => statSync(copy).mtimeMs;
  // A deployment's cache also gets the units that it depends on, each under a hash of its path.
  const copies =
    deployment === undefined
      ? join(unit, ".terragrunt-cache")
      : join(deploymentCacheOf(unit, deployment), cacheNamesOf(unit)[0]);
  return initialisedIn(copies).sort((a, b) => changed(b) - changed(a))[0] ?? unit;
}

export function deploymentCacheOf(unit: string, deployment: string): string {
  return join(unit, ".terragrunt-cache", ".deployments", deployment);
}

/** Whose cache a file lies in, if in any. Its path is absolute. */
export function cacheOwnerOf(file: string): { unit: string; deployment: string | undefined } | undefined {
  const [, unit, deployment] = /^(.*?)\/\.terragrunt-cache\/(?:\.deployments\/([^/]+)\/)?/s.exec(file) ?? [];
  return unit === undefined ? undefined : { unit, deployment };
}

/** The names that a directory gives to folders of a cache: as the unit, and as the root of a local source. */
export function cacheNamesOf(directory: string): [asUnit: string, asSource: string] {
  // Go leaves the path of a URL as it is if that is valid, and otherwise escapes more than it has to.
  const isValid = /^[\w\-.~!$&'()*+,;=:@[\]/]*$/.test(directory);
  const escaped = directory.replace(/[^\w\-.~$&+,;=:@/]+/g, (text) =>
    Buffer.from(text).toString("hex").toUpperCase().replace(/../g, "%$&"),
  );
  return [hash("sha1", directory, "base64url"), hash("sha1", `file://${isValid ? directory : escaped}`, "base64url")];
}

function initialisedIn(parent: string): string[] {
  const entries = existsSync(parent) ? readdirSync(parent, { withFileTypes: true }) : [];
  const names = entries.flatMap((entry) => (entry.isDirectory() ? [entry.name] : []));
  // With no backend block and no provider, `init` leaves nothing.
  if (entries.some(({ name }) => name === ".terraform" || name === "terraform.tfstate")) return [parent];
  return names.flatMap((name) => (name.startsWith(".") ? [] : initialisedIn(join(parent, name))));
}
