import { type Kubelet, startKubelet } from "../../lab/kubelet.ts";
import { afterFile, cliPath, engineEnv, lab, temporaryDirectory } from "../support/index.ts";

function inOwnMachine(): string[] {
  return [process.execPath, "--import", new URL("own-machine.mjs", import.meta.url).href, cliPath()];
}

/** Runs the pods of these namespaces until the test file ends, with `holdfast` standing for the built CLI. */
export async function runPods(
  namespaces: string[],
  holdfast = inOwnMachine(),
  imageEnv: NodeJS.ProcessEnv = {},
): Promise<Kubelet> {
  const env = engineEnv({ VAULT_TOKEN: undefined, ...imageEnv });
  const kubelet = await startKubelet(lab.cluster, {
    namespaces,
    env,
    directory: temporaryDirectory(),
    commands: { holdfast },
  });
  afterFile(kubelet.stop);
  return kubelet;
}
