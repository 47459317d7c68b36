import { IMAGE_TOOLS } from "../../lab/image.ts";
import { findProgram, succeed } from "../../lab/program.ts";

export function canInstallFromDebian(): boolean {
  return process.getuid?.() === 0 && findProgram("apt-get") !== undefined;
}

export async function installFromDebian(...packages: string[]): Promise<void> {
  const env = { ...process.env, DEBIAN_FRONTEND: "noninteractive" };
  await succeed("apt-get", ["update"], { env });
  await succeed("apt-get", ["install", "--yes", "--no-install-recommends", ...packages], { env });
}

/** What the slow tests need and conda-forge lacks. It is installed before any test file starts: apt runs one at a time. */
export async function installSlowTestTools(): Promise<void> {
  const missing = ["git-crypt", ...IMAGE_TOOLS].filter((name) => findProgram(name) === undefined);
  if (missing.length > 0 && canInstallFromDebian()) return installFromDebian(...missing);
  // Without the image's tools, only the files that run the image fail.
  if (missing.includes("git-crypt"))
    throw new Error("the slow tests need git-crypt on PATH: install your system's package");
}
