import { mkdir, readdir, symlink, writeFile } from "node:fs/promises";
import { delimiter, dirname, join } from "node:path";

const GIT_CONFIG = `[user]
  name = Lab
  email = lab@example.com
[init]
  defaultBranch = main
[gc]
  auto = 0
[maintenance]
  auto = false
`;

/**
 * The whole environment of a program in the lab. It inherits only PATH and has a home of its own, so that no
 * kubeconfig, credential or setting of the user's reaches it.
 */
export async function createSandbox(directory: string, prefix: string): Promise<Record<string, string>> {
  const home = join(directory, "home");
  const mirror = join(directory, "providers");
  const cliConfig = join(directory, "engine.tfrc");
  await mkdir(home, { recursive: true });
  await writeFile(join(home, ".gitconfig"), GIT_CONFIG);
  await linkProviders(prefix, mirror);
  // With no `direct` block, an engine never asks a registry.
  await writeFile(
    cliConfig,
    `provider_installation {\n  filesystem_mirror {\n    path = ${JSON.stringify(mirror)}\n  }\n}\n`,
  );
  return {
    PATH: [join(prefix, "bin"), process.env.PATH].join(delimiter),
    HOME: home,
    TF_CLI_CONFIG_FILE: cliConfig,
    CHECKPOINT_DISABLE: "1",
    GIT_CONFIG_NOSYSTEM: "1",
    GIT_TERMINAL_PROMPT: "0",
  };
}

/** Offers each provider under the name of both engines' registries. Engines follow a link only to a platform folder. */
async function linkProviders(prefix: string, mirror: string): Promise<void> {
  const plugins = join(prefix, "plugins", "registry.terraform.io");
  const entries = await readdir(plugins, { recursive: true });
  for (const platform of entries.filter((entry) => entry.split("/").length === 4)) {
    for (const registry of ["registry.opentofu.org", "registry.terraform.io"]) {
      const link = join(mirror, registry, platform);
      await mkdir(dirname(link), { recursive: true });
      await symlink(join(plugins, platform), link);
    }
  }
}
