import { digest } from "../base/digest.ts";
import { unlessBug } from "../base/errors.ts";
import { KubeClient } from "./client.ts";
import type { Connection } from "./connection.ts";
import { findConnection } from "./kubeconfig.ts";

/** One client for each distinct connection, however many providers and stacks use it. */
export class ClientPool {
  readonly #clients = new Map<string, KubeClient>();

  clientFor(connection: Connection, env: NodeJS.ProcessEnv): KubeClient {
    const { source: _source, namespace: _namespace, ...reach } = connection;
    const key = digest([reach, Object.entries(env).filter(([name]) => /^(https?|no)_proxy$/i.test(name))]);
    const client = this.#clients.get(key) ?? new KubeClient(connection, env);
    this.#clients.set(key, client);
    return client;
  }

  /** The cluster that kubectl would use, if there is one. It is a stack's cluster only once that is proved. */
  ambient(env: NodeJS.ProcessEnv): KubeClient | undefined {
    try {
      return this.clientFor(findConnection(env), env);
    } catch (error) {
      return unlessBug(error);
    }
  }

  close(): void {
    for (const client of this.#clients.values()) client.close();
  }
}
