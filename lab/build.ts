import { execFileSync } from "node:child_process";
import { copyFileSync, existsSync, mkdirSync, mkdtempSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

export const PROJECT = fileURLToPath(new URL("..", import.meta.url));

/** A directory for one build, laid out like the package. It is inside the project, where imports find node_modules. */
export function createBuildDirectory(): string {
  mkdirSync(join(PROJECT, ".build"), { recursive: true });
  const directory = mkdtempSync(join(PROJECT, ".build", "run-"));
  copyFileSync(join(PROJECT, "package.json"), join(directory, "package.json"));
  return directory;
}

/** Builds the CLI in `directory` unless it is there already, and returns the path of its entry. */
export function buildCli(directory: string): string {
  buildOnce(join(directory, "dist"), "tsdown", (out) => ["--out-dir", out, "--logLevel", "error"]);
  return join(directory, "dist", "holdfast.js");
}

/** Adds the dashboard to the CLI in `directory`. */
export function buildDashboard(directory: string): void {
  buildCli(directory);
  buildOnce(join(directory, "dist", "web"), "vite", (out) => ["build", "web", "--outDir", out, "--logLevel", "error"]);
}

function buildOnce(target: string, tool: string, args: (out: string) => string[]): void {
  if (existsSync(target)) return;
  // Two test files may build at once, and neither may see the other's half-written output.
  const out = mkdtempSync(`${target}-`);
  try {
    execFileSync(process.execPath, [join(PROJECT, "node_modules", ".bin", tool), ...args(out)], {
      cwd: PROJECT,
      env: { ...process.env, NODE_ENV: "production" },
      stdio: "pipe",
    });
    renameSync(out, target);
  } catch (error) {
    rmSync(out, { recursive: true, force: true });
    if (!existsSync(target)) throw error;
  }
}
