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
      : join(deploymentCacheOf(unit, deployment), hash("sha1", unit, "base64url"));
  return initialisedIn(copies).sort((a, b) => changed(b) - changed(a))[0] ?? unit;
}

export function deploymentCacheOf(unit: string, deployment: string): string {
  return join(unit, ".terragrunt-cache", ".deployments", deployment);
}

function initialisedIn(parent: string): string[] {
  const entries = existsSync(parent) ? readdirSync(parent, { withFileTypes: true }) : [];
  const names = entries.flatMap((entry) => (entry.isDirectory() ? [entry.name] : []));
  // With no backend block and no provider, `init` leaves nothing.
  if (entries.some(({ name }) => name === ".terraform" || name === "terraform.tfstate")) return [parent];
  return names.flatMap((name) => (name.startsWith(".") ? [] : initialisedIn(join(parent, name))));
}
