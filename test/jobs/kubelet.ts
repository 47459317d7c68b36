import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type BuiltImage, buildImage } from "../../lab/image.ts";
import { type Kubelet, startKubelet } from "../../lab/kubelet.ts";
import { imageRuntime, processRuntime, type Runtime } from "../../lab/kubelet-runtimes.ts";
import { messageOf } from "../../src/base/errors.ts";
import { afterFile, cliPath, engineEnv, eventually, lab, session, temporaryDirectory } from "../support/index.ts";

/** The deadline for a hook that may have to build the image. */
export const BUILD_MS = 900_000;

/** With no `direct` block, an engine never asks a registry. */
const ENGINE_CONFIG = 'provider_installation {\n filesystem_mirror {\n path = "/lab/providers"\n }\n}\n';

function inOwnMachine(): string[] {
  return [process.execPath, "--import", new URL("own-machine.mjs", import.meta.url).href, cliPath()];
}

/** Runs the pods of these namespaces as processes until the test file ends, with `holdfast` standing for the built CLI. */
export function runPods(namespaces: string[], holdfast = inOwnMachine()): Promise<Kubelet> {
  return start(namespaces, processRuntime(holdfast, engineEnv({ VAULT_TOKEN: undefined })));
}

/** Runs them from the project's image, to which the lab adds its providers, Vault's address and kubectl. */
export async function runImage(namespaces: string[]): Promise<Kubelet> {
  const { lab: tools, peers, externalProvider } = session.prefixes;
  const config = join(temporaryDirectory(), "engine.tfrc");
  writeFileSync(config, ENGINE_CONFIG);
  const files = {
    "/lab/engine.tfrc": config,
    "/lab/providers/registry.opentofu.org": join(tools, "plugins/registry.terraform.io"),
    "/lab/providers/registry.terraform.io": join(externalProvider, "plugins/registry.terraform.io"),
    "/usr/local/bin/kubectl": join(tools, "bin/kubectl"),
  };
  const env = { TF_CLI_CONFIG_FILE: "/lab/engine.tfrc", CHECKPOINT_DISABLE: "1", VAULT_ADDR: lab.vault.address };
  return start(namespaces, imageRuntime(await builtImage(), { bwrap: join(peers, "bin/bwrap"), env, files }));
}

async function start(namespaces: string[], runtime: Runtime): Promise<Kubelet> {
  const kubelet = await startKubelet(lab.cluster, { namespaces, runtime, directory: temporaryDirectory() });
  afterFile(kubelet.stop);
  return kubelet;
}

/** The first test file that asks builds it for the whole run, and the others wait. */
async function builtImage(): Promise<BuiltImage> {
  const { scratch, cache, prefixes, otherVersions, userEnv } = session;
  if (!otherVersions) throw new Error("only a *.slow.test.ts file can run the image");
  const directory = join(scratch, "image");
  const result = join(directory, "result.json");
  if (mkdirSync(directory, { recursive: true }) !== undefined) {
    const sources = { directory, cache, engines: prefixes.lab, node: otherVersions.newNode, env: userEnv };
    writeFileSync(`${result}.new`, JSON.stringify(await buildImage(sources).catch(messageOf)));
    renameSync(`${result}.new`, result);
  }
  await eventually(() => existsSync(result), { timeout: BUILD_MS, interval: 500 });
  const image: BuiltImage | string = JSON.parse(readFileSync(result, "utf8"));
  if (typeof image === "string") throw new Error(image);
  return image;
}
