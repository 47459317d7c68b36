/**
 * A script between Terragrunt and its engine, for the two commands that Terragrunt cannot pass on as they are needed.
 * It stands in for each engine under that engine's own name, so Terragrunt chooses among them as it always does.
 *
 * It acts only on a command that has the marker among its arguments. A unit that names its engine in another way goes
 * past the shim, and that engine then refuses the marker, so a command is never carried out in its unchanged form.
 */
import { mkdir, writeFile } from "node:fs/promises";
import { basename, delimiter, join } from "node:path";
import { shellCommand } from "../../base/words.ts";
import { isProgram, which } from "../binary.ts";
import { ENGINE_NAMES } from "../versions/tools.ts";

export const SHIM_MARKER = "holdfast-shim-marker";

export interface ShimSite {
  /** A path that does not exist yet, in a private directory. */
  directory: string;
  env: NodeJS.ProcessEnv;
  /** The unit's directory. */
  unit: string;
}

/**
 * Gives the variables with which `apply MARKER` applies `plan`. Shown a plan file, Terragrunt drops the unit's var files
 * and every argument that begins with `-var`, which leaves the value of a `-var` in two items behind.
 */
export function shimForApply(
  site: ShimSite,
  plan: string,
  { keepVariables }: { keepVariables: boolean },
): Promise<NodeJS.ProcessEnv> {
  const dropVariables = ["    -var | -var-file) skip=1; continue ;;", "    -var=* | -var-file=*) continue ;;"];
  return writeShims(site, [
    "skip=",
    "for arg do",
    "  shift",
    '  if [ -n "$skip" ]; then skip=; continue; fi',
    "  case $arg in",
    `    ${SHIM_MARKER}) arg=${shellCommand(plan)} ;;`,
    ...(keepVariables ? [] : dropVariables),
    "  esac",
    '  set -- "$@" "$arg"',
    "done",
  ]);
}

/** Gives the variables with which a command that has the flag `-MARKER` runs in `module`, with the unit's inputs. */
export function shimForModule(site: ShimSite, module: string): Promise<NodeJS.ProcessEnv> {
  return writeShims(site, [
    `cd ${shellCommand(module)} || exit`,
    "unset TF_DATA_DIR TF_WORKSPACE",
    `for arg do shift; [ "$arg" = -${SHIM_MARKER} ] || set -- "$@" "$arg"; done`,
  ]);
}

function writeShims(site: ShimSite, rewrite: string[]): Promise<NodeJS.ProcessEnv> {
  // Dash, a common /bin/sh, drops variables such as `TF_VAR_api-key`.
  const shell = which("bash", site.env, site.unit) ?? "/bin/sh";
  return standInForEngines(site, async (engine) => [
    `#!${shell}`,
    `case "$*" in *${SHIM_MARKER}*)`,
    ...rewrite,
    "esac",
    `exec ${shellCommand(engine)} "$@"`,
  ]);
}

/**
 * Writes a script for each engine that Terragrunt may choose, and gives the variables with which it finds them.
 * `isLikely` marks the one that it takes unless the unit names another.
 */
export async function standInForEngines(
  { directory, env, unit }: ShimSite,
  linesFor: (engine: string, isLikely: boolean) => Promise<string[] | undefined>,
): Promise<NodeJS.ProcessEnv> {
  // PATH has no way to quote its delimiter.
  if (!env.TG_TF_PATH && directory.includes(delimiter)) return {};
  const names = env.TG_TF_PATH ? [env.TG_TF_PATH] : ENGINE_NAMES;
  const shims: string[] = [];
  for (const [at, engine] of names.flatMap((name) => which(name, env, unit) ?? []).entries()) {
    const lines = await linesFor(engine, at === 0);
    if (!lines) continue;
    const shim = join(directory, basename(engine));
    await mkdir(directory, { recursive: true });
    await writeFile(shim, `${lines.join("\n")}\n`, { mode: 0o700 });
    // A disk can be mounted so that nothing on it runs.
    if (isProgram(shim)) shims.push(shim);
  }
  if (shims.length === 0) return {};
  return env.TG_TF_PATH ? { TG_TF_PATH: shims[0] } : { PATH: [directory, env.PATH].join(delimiter) };
}
