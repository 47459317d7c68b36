/** What a run has read from beyond git that no probe can ask for, so that the stack is not said to be unchanged in it. */
import { readFile } from "node:fs/promises";
import { resolve } from "node:path";
import picomatch from "picomatch";
import { ifMissing } from "../../base/errors.ts";
import { CANNOT_DRIFT } from "../../drift/witness/witness.ts";
import { readsObjects } from "../../outside/reads/kubernetes.ts";
import type { ModuleRead } from "../../outside/reads/modules.ts";
import type { Scene } from "../../outside/reads/read.ts";
import { readsVault } from "../../outside/reads/vault.ts";
import type { Run } from "../context.ts";

/** Data sources that only work on their arguments, or on files that the fingerprint covers. */
const COMPUTED = ["*_policy_document", "archive_file", "cloudinit_config", "local_*", "template_*", "tls_public_key"];

export async function planOnlyInputs(run: Run, { resources }: Scene, modules: ModuleRead[]): Promise<string[]> {
  const { stack, settings } = run.request;
  const isInert = picomatch([...COMPUTED, ...CANNOT_DRIFT, ...settings.drift.stateOnly, "terraform_remote_state"]);
  const data = resources.filter(
    ({ mode, type, values }) => mode === "data" && !isInert(type) && !readsVault(type) && !readsObjects(type, values),
  );
  const variables = Object.keys(stack.settings.envFrom).filter((name) => name.startsWith("TF_VAR_"));
  const isRemote = stack.generation?.some(({ copies }) => copies.some(({ remote }) => remote));
  return [
    ...variables.map((name) => `${name}, which a command supplies`),
    ...((await callsRunCmd(run)) ? ["the output of run_cmd"] : []),
    ...(modules.some(({ isRelease }) => isRelease) ? ["that the version tags of its modules have not moved"] : []),
    ...(isRemote && run.sources.length === 0 ? ["that its remote source has not changed"] : []),
    ...data.map(({ type }) => `data.${type}`).sort(),
  ];
}

async function callsRunCmd({ root, request: { stack } }: Run): Promise<boolean> {
  if (stack.kind !== "terragrunt") return false;
  const files = stack.inputs.filter(({ kind, name }) => kind === "hcl" && name.endsWith(".hcl"));
  const texts = await Promise.all(files.map(({ name }) => readFile(resolve(root, name), "utf8").catch(ifMissing)));
  return texts.some((text = "") => /^(?!\s*(#|\/\/)).*\brun_cmd\s*\(/m.test(text));
}
