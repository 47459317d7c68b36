import { existsSync } from "node:fs";
import { mkdir, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";

export interface LocalBackend {
  path: string | null;
  workspace_dir: string | null;
}

/** The file that holds a workspace's state: absolute, or relative to the engine's directory. */
export function localStateFile({ path, workspace_dir }: Record<string, unknown>, workspace = "default"): string {
  if (workspace === "default") return String(path || "terraform.tfstate");
  return join(String(workspace_dir || "terraform.tfstate.d"), workspace, "terraform.tfstate");
}

/**
 * Writes the file in which `init` remembers a backend, unless it is there. An `init` with no such memory takes every
 * local state in its directory for one to migrate: it fails on other workspaces, and can move another stack's state.
 */
export async function rememberLocalBackend(memory: string, config: LocalBackend): Promise<void> {
  if (existsSync(memory)) return;
  await mkdir(dirname(memory), { recursive: true });
  await writeFile(memory, JSON.stringify({ version: 3, backend: { type: "local", config, hash: 0 } }));
}
