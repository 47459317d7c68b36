/** A state of the `kubernetes` backend, which is a Secret. One list of metadata serves all the states of a namespace. */
import { constants, gunzipSync } from "node:zlib";
import { SECRET } from "../../kube/kinds.ts";
import type { HasMetadata } from "../../kube/objects.ts";
import { ABSENT } from "../../ledger/outside-inputs.ts";
import type { Adapter, SourceOf } from "../adapter.ts";
import { versionOf } from "../version.ts";
import { CLUSTER_VARIABLES, clientFor } from "./kubernetes.ts";
import { isWhatWasRead, type StateSaw } from "./state-text.ts";

export const kubernetesState: Adapter<SourceOf<"kubernetes-state">> = {
  variables: CLUSTER_VARIABLES,
  connect(given, site) {
    const client = clientFor(given, site);
    // The backend itself lists its Secrets by this label, so its credentials may.
    const statesIn = async (namespace: string, signal: AbortSignal): Promise<Map<string, HasMetadata["metadata"]>> => {
      const { items } = await client.list(SECRET, {
        namespace,
        labelSelector: "tfstate=true",
        metadataOnly: true,
        signal,
      });
      return new Map(items.map(({ metadata }) => [metadata.name, metadata]));
    };
    return {
      address: client.server,
      versionsOf(states, signal) {
        const namespaces = new Set(states.map(({ namespace }) => namespace));
        const lists = new Map([...namespaces].map((namespace) => [namespace, statesIn(namespace, signal)]));
        return states.map(async ({ namespace, name }) => {
          const metadata = (await lists.get(namespace))?.get(name);
          return metadata ? versionOf("", metadata.uid, metadata.resourceVersion) : ABSENT;
        });
      },
      async confirms({ namespace, name }, saw: StateSaw, signal) {
        const secret = await client.get<{ data?: { tfstate?: string } }>({ ...SECRET, namespace, name }, { signal });
        const packed = secret?.data?.tfstate;
        // Terraform spreads a large state over several Secrets, and the first has its head.
        const text = packed && gunzipSync(Buffer.from(packed, "base64"), { finishFlush: constants.Z_SYNC_FLUSH });
        return isWhatWasRead(text?.toString(), saw);
      },
    };
  },
};
