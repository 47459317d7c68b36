import { existsSync } from "node:fs";
import { mkdir, mkdtemp, readFile, realpath, rm, symlink } from "node:fs/promises";
import { homedir } from "node:os";
import { basename, join } from "node:path";
import { fileURLToPath } from "node:url";
import { sha256 } from "../src/base/digest.ts";
import { codeOf, UserError } from "../src/base/errors.ts";
import { findProgram, succeed } from "./program.ts";

export const LAB_ENVIRONMENT = fileURLToPath(new URL("environment.yml", import.meta.url));
export const BACKENDS_ENVIRONMENT = fileURLToPath(new URL("backends.yml", import.meta.url));

export function labCache(): string {
  return join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "holdfast-lab");
}

/** Installs a conda environment file into the user's cache, once for each content of it, and returns its prefix. */
export async function installEnvironment(file: string): Promise<string> {
  const cache = labCache();
  const link = join(cache, `${basename(file, ".yml")}-${sha256(await readFile(file)).slice(0, 12)}`);
  if (existsSync(link)) return realpath(link);

  const conda = findConda();
  // A cache cleaner can take the prefix and leave its link, which would be in the way of the new one.
  await rm(link, { force: true });
  await mkdir(cache, { recursive: true });
  process.stderr.write(`Installing ${basename(file)} into ${cache}. This happens once.\n`);

  // A prefix cannot be moved, so each install fills one of its own, and the first to finish publishes it by a link.
  const attempt = await mkdtemp(`${link}.`);
  try {
    await succeed(conda, ["env", "create", "--yes", "--quiet", "--prefix", join(attempt, "prefix"), "--file", file]);
    await symlink(join(attempt, "prefix"), link);
  } catch (error) {
    await rm(attempt, { recursive: true, force: true });
    if (codeOf(error) !== "EEXIST") throw error;
  }
  return realpath(link);
}

function findConda(): string {
  const conda = findProgram("micromamba") ?? findProgram("mamba") ?? findProgram("conda");
  if (conda !== undefined) return conda;
  throw new UserError("the lab needs micromamba, mamba or conda on PATH, to install OpenTofu, Kubernetes and Vault", {
    hint: "Install micromamba (https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html) and run this again.",
  });
}
