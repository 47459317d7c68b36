/** What a file's name says about it. */
import { ENGINE_DIRECTORIES } from "../../git/directory-tree.ts";

export const LOCK_FILE = ".terraform.lock.hcl";
export const UNIT_FILES = ["terragrunt.hcl", "terragrunt.hcl.json"];

const ENGINE_WRITTEN =
  /\.tfstate(\.\d+)?(\.backup|\.lock\.info|\.d)?$|^crash(\..+)?\.log$|^\.terragrunt-(.+-manifest|source-version|init-required)$|^terragrunt-debug\.tfvars\.json$|^\.terraform\.d$/;

/** State, caches and logs, which never count, whether or not git ignores them. */
export function isEngineWritten(name: string): boolean {
  return ENGINE_DIRECTORIES.includes(name) || ENGINE_WRITTEN.test(name);
}

/** The same for a path, of which any part may be such a name. */
export function holdsEngineWritten(path: string): boolean {
  return /terra|tfstate|crash/.test(path) && path.split("/").some(isEngineWritten);
}

/** A file that the engine loads as part of a module. It skips hidden ones, which editors leave behind. */
export function isModuleFile(name: string): boolean {
  return /^[^.].*\.(tf|tofu)(\.json)?$/.test(name);
}

export function isOverrideFile(name: string): boolean {
  return /(^|_)override\.(tf|tofu)(\.json)?$/.test(name);
}

/** The var files that the engine loads unasked, in its order. `names` is sorted. */
export function automaticVarFiles(names: readonly string[]): string[] {
  const first = names.filter((name) => /^terraform\.tfvars(\.json)?$/.test(name));
  return [...first, ...names.filter((name) => /\.auto\.tfvars(\.json)?$/.test(name))];
}

export function isReadme(name: string): boolean {
  return /^readme(\.(md|markdown|txt|rst|adoc))?$/i.test(name);
}
