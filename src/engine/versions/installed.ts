/** Finds the copies of a tool on this machine: on PATH, and in the folders of tenv, mise and asdf. */
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { type Asking, askVersion, identifyEngine, isProgram, whichAll } from "../binary.ts";
import { compareVersions, isVersion } from "./constraint.ts";
import { TOOLS, type Tool } from "./tools.ts";

export interface Installed {
  path: string;
  /** Starts the program, unless its folder tells. `undefined` if it does not say, as some builds of Terragrunt do not. */
  version(): Promise<string | undefined>;
}

/** Those on PATH in its order, and then the managers', newest first. */
export function installed(tool: Tool, env: NodeJS.ProcessEnv, where: Asking): Installed[] {
  const onPath = whichAll(tool, env, where.cwd).map((path) => programAt(tool, path, env, where));
  const managed = foldersOf(tool, env)
    .flatMap((folder) => namesIn(folder).map((name) => ({ folder: join(folder, name), name })))
    // mise also keeps links such as `1.9` and `latest`.
    .filter(({ name }) => isVersion(name) && name.split(".").length >= 3)
    .sort((a, b) => compareVersions(b.name, a.name))
    .flatMap(({ folder, name }): Installed[] => {
      const path = [join(folder, tool), join(folder, "bin", tool)].find(isProgram);
      return path ? [{ path, version: async () => name.replace(/^v/, "") }] : [];
    });
  return [...onPath, ...managed];
}

export function programAt(tool: Tool, path: string, env: NodeJS.ProcessEnv, where: Asking): Installed {
  const version = async (): Promise<string | undefined> =>
    tool === "terragrunt"
      ? /version v?(\d+\.\d+\.\d+\S*)/.exec(await askVersion(path, ["--version"], env, where))?.[1]
      : (await identifyEngine(path, env, where))?.version;
  return { path, version };
}

/** Directories that have a folder for each version. */
export function foldersOf(tool: Tool, env: NodeJS.ProcessEnv): string[] {
  const { title, plugin } = TOOLS[tool];
  const under = (parent: string | undefined, name: string): string | undefined => parent && join(parent, name);
  const tenv = env.TENV_ROOT || under(env.HOME, ".tenv");
  const mise = env.MISE_DATA_DIR || under(env.XDG_DATA_HOME || under(env.HOME, ".local/share"), "mise");
  const asdf = env.ASDF_DATA_DIR || under(env.HOME, ".asdf");
  const plugins = [mise, asdf].flatMap((data) => {
    const installs = under(data, "installs");
    if (!installs) return [];
    // mise names the folder of `aqua:opentofu/opentofu` after all of that.
    const names = namesIn(installs).filter((name) => name === plugin || name.endsWith(`-${plugin}`));
    return names.map((name) => join(installs, name));
  });
  return [...(tenv ? [join(tenv, title)] : []), ...plugins];
}

function namesIn(directory: string): string[] {
  try {
    return existsSync(directory) ? readdirSync(directory) : [];
  } catch {
    // Another user's home, as in a container that was given no HOME of its own.
    return [];
  }
}
