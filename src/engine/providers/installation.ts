import { existsSync, readFileSync } from "node:fs";
import { isAbsolute, join } from "node:path";
import { parse } from "../../hcl/parse.ts";
import { attributeOf, blocksOf, stringOf } from "../../hcl/walk.ts";

/** Where the engines of this environment get their providers. */
export interface ProviderInstallation {
  /** The `provider_installation` block of their configuration, without the registry tokens that may stand beside it. */
  config: string | undefined;
  /** The mirrors on this machine. */
  mirrors: string[];
}

export function providerInstallation({ HOME, TF_CLI_CONFIG_FILE }: NodeJS.ProcessEnv): ProviderInstallation {
  const inHome = (...names: string[]): string[] => (HOME ? names.map((name) => join(HOME, name)) : []);
  const file = (TF_CLI_CONFIG_FILE ? [TF_CLI_CONFIG_FILE] : inHome(".tofurc", ".terraformrc")).find(existsSync);
  const text = file ? readFileSync(file, "utf8") : "";
  const [block] = blocksOf(parse(text, file ?? "").body, "provider_installation");
  if (!block) return { config: undefined, mirrors: inHome(".terraform.d/plugins") };
  const mirrors = blocksOf(block.body, "filesystem_mirror")
    .flatMap(({ body }) => stringOf(attributeOf(body, "path")?.value) ?? [])
    .filter((path) => isAbsolute(path));
  return { config: `${text.slice(block.start, block.end)}\n`, mirrors };
}
