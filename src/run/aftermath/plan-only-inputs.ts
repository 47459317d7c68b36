/** What a run has read from beyond git that no probe can ask for, so that the stack is not said to be unchanged in it. */
import picomatch from "picomatch";
import { some } from "../../base/words.ts";
import { CANNOT_DRIFT } from "../../drift/witness/witness.ts";
import { readFiles } from "../../hcl/module-files.ts";
import { walkBody } from "../../hcl/walk.ts";
import { readsObjects } from "../../outside/reads/kubernetes.ts";
import type { ModuleRead } from "../../outside/reads/modules.ts";
import type { Scene } from "../../outside/reads/read.ts";
import { readsVault } from "../../outside/reads/vault.ts";
import type { Run } from "../context.ts";
import { unitFilesOf } from "../prepare/hook-files.ts";

/** Data sources that only work on their arguments, or on files that the fingerprint covers. */
const COMPUTED = ["*_policy_document", "archive_file", "cloudinit_config", "local_*", "template_*", "tls_public_key"];

export function planOnlyInputs(run: Run, { resources }: Scene, modules: ModuleRead[]): string[] {
  const { stack, settings } = run.request;
  const isInert = picomatch([...COMPUTED, ...CANNOT_DRIFT, ...settings.drift.stateOnly, "terraform_remote_state"]);
  const data = resources.filter(
    ({ mode, type, values }) => mode === "data" && !isInert(type) && !readsVault(type) && !readsObjects(type, values),
  );
  const isRemote = stack.generation?.some(({ copies }) => copies.some(({ remote }) => remote));
  return [
    ...inputsFromCommands(run),
    ...(modules.some(({ isRelease }) => isRelease) ? ["that the version tags of its modules have not moved"] : []),
    ...(isRemote && run.sources.length === 0 ? ["that its remote source has not changed"] : []),
    ...data.map(({ type }) => `data.${type}`).sort(),
  ];
}

export function inputsFromCommands({ root, hookFiles, request: { stack } }: Run): string[] {
  const variables = Object.keys(stack.settings.envFrom).filter((name) => name.startsWith("TF_VAR_"));
  const inputs = new Set(variables.map((name) => `${name}, which a command supplies`));
  const written = hookFiles();
  if (written.length > 0) inputs.add(`${some(written)}, which a hook writes`);
  for (const { body } of readFiles(unitFilesOf(root, stack)))
    walkBody(body, (node) => {
      if (node.kind === "call" && node.name === "run_cmd") inputs.add("the output of run_cmd");
    });
  return [...inputs];
}
