/**
 * Builds the project's Dockerfile with no daemon and no image registry. Two things are replaced: the base, by Debian's
 * packages with conda-forge's Node, and the stage that downloads the engines, by the lab's. Needs root on Debian.
 */
import { existsSync } from "node:fs";
import { copyFile, mkdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { sha256 } from "../src/base/digest.ts";
import { UserError } from "../src/base/errors.ts";
import { PROJECT } from "./build.ts";
import { findProgram, succeed } from "./program.ts";

export const IMAGE_TOOLS = ["buildah", "mmdebstrap"];
const DPKG_OPTIONS = [
  "force-unsafe-io",
  ...["doc", "locale", "man"].map((name) => `path-exclude=/usr/share/${name}/*`),
];
const NPM_SETTINGS = ["registry", "cafile", "proxy", "https-proxy", "noproxy", "cache"];

export interface BuiltImage {
  /** Its files. */
  root: string;
  config: { User: string; Env: string[]; Entrypoint: string[]; Cmd: string[]; WorkingDir: string };
}

export interface ImageSources {
  /** An empty directory. Removing it removes all that the build made, but for the base in `cache`. */
  directory: string;
  cache: string;
  /** The conda prefixes with the engines and with Node. */
  engines: string;
  node: string;
  /** The user's own environment, for the settings of apt and npm. */
  env: NodeJS.ProcessEnv;
}

export async function buildImage(sources: ImageSources): Promise<BuiltImage> {
  if (process.getuid?.() !== 0 || !IMAGE_TOOLS.every(findProgram)) {
    throw new UserError(`building the image needs root on Debian, with ${IMAGE_TOOLS.join(" and ")}`);
  }
  const { directory, env } = sources;
  const [storage, engines, root] = [join(directory, "storage"), join(directory, "engines"), join(directory, "root")];
  // In a mount namespace of its own, so that no mount outlasts buildah, even if it is killed.
  const isolated = ["--mount", "buildah", `--root=${storage}`, `--runroot=${storage}/run`, "--storage-driver=overlay"];
  const buildah = async (...args: string[]): Promise<string> =>
    (await succeed("unshare", [...isolated, ...args], { env: { ...env, TMPDIR: directory } })).trim();

  const base = await buildah("from", "scratch");
  await buildah("add", base, await debianBase(sources), "/");
  await buildah("copy", base, sources.node, "/opt/node");
  await buildah("config", "--env=PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", base);
  await buildah("commit", "--rm", base, "lab-base");

  await mkdir(join(engines, "engines"), { recursive: true });
  for (const name of ["tofu", "terragrunt"]) {
    await copyFile(join(sources.engines, "bin", name), join(engines, "engines", name));
  }
  await buildah(
    "build",
    "--isolation=chroot",
    "--pull-never",
    "--from=localhost/lab-base",
    `--build-context=engines=${engines}`,
    ...(await npmVolumes(sources)),
    `--output=type=local,dest=${root}`,
    "--tag=holdfast",
    PROJECT,
  );
  const { OCIv1 } = JSON.parse(await buildah("inspect", "--type=image", "holdfast"));
  for (const used of [storage, engines]) await rm(used, { recursive: true });
  return { root, config: OCIv1.config };
}

/** An archive of the Debian release that the Dockerfile's base has, from the mirror that this machine uses. */
async function debianBase({ cache, env }: ImageSources): Promise<string> {
  const [, release = ""] = /^FROM node:\d+-(\w+)-slim/m.exec(await readFile(join(PROJECT, "Dockerfile"), "utf8")) ?? [];
  const [, ownRelease] = /^VERSION_CODENAME=(\w+)/m.exec(await readFile("/etc/os-release", "utf8")) ?? [];
  const listing = ["indextargets", "--no-release-info", "--format=$(REPO_URI)", `Release: ${ownRelease}`];
  const [mirror = ""] = (await succeed("apt-get", listing, { env })).split("\n");
  if (mirror === "") throw new UserError(`apt has no source for ${ownRelease}, from which to make the image's base`);
  const aptSettings = await succeed("apt-config", ["dump", "Acquire::http", "Acquire::https"], { env });
  const options = [
    "--mode=unshare",
    "--variant=apt",
    ...DPKG_OPTIONS.map((option) => `--dpkgopt=${option}`),
    ...aptSettings.split("\n").flatMap((line) => (line === "" ? [] : [`--aptopt=${line}`])),
    '--customize-hook=for name in node npm; do ln -s "/opt/node/bin/$name" "$1/usr/local/bin/"; done',
    // conda's Node looks for OpenSSL's settings in its old prefix. It bears their absence, but not a refusal.
    '--customize-hook=chmod 755 "$1/root"',
  ];
  const archive = join(cache, `${release}-${sha256([mirror, ...options].join("\n")).slice(0, 12)}.tar`);
  if (existsSync(archive)) return archive;
  const attempt = `${archive}.${process.pid}`;
  await succeed("mmdebstrap", [...options, "--format=tar", release, attempt, mirror], { env });
  await rename(attempt, archive);
  return archive;
}

/** Lends the build this machine's way to npm's packages, and its cache of them. None of it stays in the image. */
async function npmVolumes({ directory, env }: ImageSources): Promise<string[]> {
  const all = JSON.parse(await succeed("npm", ["config", "list", "--json"], { env }));
  const paths = { cache: "/run/npm/cache", cafile: "/run/npm/authorities.pem" };
  const settings = { ...all, ...(all.cafile ? paths : { cache: paths.cache }) };
  const lines = NPM_SETTINGS.flatMap((name) => (settings[name] ? [`${name}=${settings[name]}`] : []));
  await writeFile(join(directory, "npmrc"), [...lines, "prefer-offline=true", "update-notifier=false"].join("\n"));
  await mkdir(all.cache, { recursive: true });
  return [
    `--volume=${join(directory, "npmrc")}:/root/.npmrc:ro`,
    `--volume=${all.cache}:${paths.cache}`,
    ...(all.cafile ? [`--volume=${all.cafile}:${paths.cafile}:ro`] : []),
  ];
}
