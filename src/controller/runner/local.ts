import { mkdir, rm } from "node:fs/promises";
import { join } from "node:path";
import { UserError } from "../../base/errors.ts";
import type { KubeClient } from "../../kube/client.ts";
import { keepState, type StateFile } from "../../run/recovery/kept-state.ts";
import type { RunEvent } from "../../run/request.ts";
import { keyOf, type Terraform } from "../api/terraform.ts";
import { readReferences, type Selector } from "../module/references.ts";
import { stage } from "../status/failure.ts";
import { REFUSED_VARIABLES, runTask } from "./run-task.ts";
import type { Runners } from "./task.ts";

interface LocalOptions {
  client: KubeClient;
  env: NodeJS.ProcessEnv;
  data: string;
  log(object: string, line: string): void;
}

/** Runs engines beside the controller, with its credentials. */
export function localRunners({ client, env: ownEnv, data, log }: LocalOptions): Runners {
  const inherited = Object.fromEntries(Object.entries(ownEnv).filter(([name]) => !REFUSED_VARIABLES.test(name)));
  const homeOf = ({ uid }: Terraform["metadata"]): string => join(data, "runs", uid);
  const rescue = (state: StateFile): Promise<void> => keepState(client, state);
  return {
    async run(task, archive, { signal, onApply }) {
      const { object } = task;
      const home = homeOf(object.metadata);
      const providers = ownEnv.TF_PLUGIN_CACHE_DIR || join(data, "providers");
      await mkdir(providers, { recursive: true });
      const mapsHome = object.spec.fileMappings?.some(({ location }) => location === "home");
      const env = {
        ...inherited,
        TF_PLUGIN_CACHE_DIR: providers,
        POD_NAMESPACE: object.metadata.namespace,
        ...(await stage("TFExecInitFailed", () => podEnvironment(client, object))),
        ...(mapsHome && { HOME: join(home, "home") }),
      };
      const report = (event: RunEvent): void => {
        if (event.type === "log") log(keyOf(object), event.line);
        if (event.type === "phase" && event.phase === "apply") onApply();
      };
      const ended = await runTask(task, {
        client,
        inJob: false,
        archive: archive.file,
        home,
        env,
        ownEnv,
        signal,
        report,
        rescue,
      });
      // What `init` installed belongs to a directory that is gone.
      await rm(home, { recursive: true, force: true });
      return signal.aborted ? undefined : ended;
    },
    collect: async () => undefined,
    tidy: async () => {},
  };
}

/** What the kubelet would make of the template's `envFrom` and `env`. */
async function podEnvironment(client: KubeClient, { metadata, spec }: Terraform): Promise<Record<string, string>> {
  const { env = [], envFrom = [] } = spec.runnerPodTemplate?.spec ?? {};
  const read = async (
    secret: Omit<Selector, "kind"> | undefined,
    configMap: typeof secret,
  ): Promise<Map<string, Buffer>> => {
    const { name, optional } = secret ?? configMap ?? { name: "" };
    const selector: Selector = { kind: secret ? "Secret" : "ConfigMap", name, optional };
    return (await readReferences(client, metadata.namespace, [selector])).data(selector);
  };
  const values = new Map<string, string>();
  for (const { prefix = "", secretRef, configMapRef } of envFrom) {
    for (const [key, value] of await read(secretRef, configMapRef)) values.set(prefix + key, value.toString());
  }
  for (const { name, value = "", valueFrom } of env) {
    const selected = valueFrom?.secretKeyRef ?? valueFrom?.configMapKeyRef;
    const expand = (whole: string, other?: string): string =>
      other === undefined ? "$" : (values.get(other) ?? whole);
    const found = selected
      ? (await read(valueFrom?.secretKeyRef, valueFrom?.configMapKeyRef)).get(selected.key)?.toString()
      : value.replace(/\$\$|\$\(([^)]+)\)/g, expand);
    if (found !== undefined) values.set(name, found);
    else if (!selected?.optional) throw new UserError(`env ${name}: ${selected?.name} has no key ${selected?.key}`);
  }
  return Object.fromEntries(values);
}
