import { execFileSync } from "node:child_process";
import { copyFileSync, existsSync, mkdirSync, mkdtempSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

export const PROJECT = fileURLToPath(new URL("..", import.meta.url));
const LONGEST_BUILD_MS = 240_000;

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

/** Two test files may want one build at once. Vite runs one build of a project at a time, so the second waits for it. */
function buildOnce(target: string, tool: string, args: (out: string) => string[]): void {
  if (existsSync(target)) return;
  const turn = `${target}-turn`;
  for (const deadline = Date.now() + LONGEST_BUILD_MS; mkdirSync(turn, { recursive: true }) === undefined; ) {
    if (Date.now() > deadline) throw new Error(`another process has not finished building ${target}`);
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 100);
  }
  try {
    if (existsSync(target)) return;
    // A build that fails must not leave half of its output under the name.
    const out = mkdtempSync(`${target}-`);
    execFileSync(process.execPath, [join(PROJECT, "node_modules", ".bin", tool), ...args(out)], {
      cwd: PROJECT,
      env: { ...process.env, NODE_ENV: "production" },
      stdio: "pipe",
    });
    renameSync(out, target);
  } finally {
    rmSync(turn, { recursive: true });
  }
}
