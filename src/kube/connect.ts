import { KubeClient } from "./client.ts";
import { type ContextChoice, findConnection } from "./kubeconfig.ts";

/** A client for the cluster that kubectl would use in this environment. With none configured, a `UserError`. */
export function connect(env: NodeJS.ProcessEnv, choice: ContextChoice = {}): KubeClient {
  return new KubeClient(findConnection(env, choice), env);
}
