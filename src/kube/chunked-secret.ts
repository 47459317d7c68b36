import { sha256 } from "../base/digest.ts";
import { UserError } from "../base/errors.ts";
import type { KubeClient } from "./client.ts";
import { ifConflict } from "./errors.ts";
import { SECRET } from "./kinds.ts";
import type { HasMetadata, ObjectMeta, ObjectRef } from "./objects.ts";

export const MAX_CHUNKED_BYTES = 32 * 1024 * 1024;
/** The API server takes 1 MiB of data in a Secret. */
export const MAX_PART_BYTES = 960 * 1024;

/** Bytes that travel to a pod, cut into the Secrets `NAME-0`, `NAME-1`… */
export interface ChunkedSecret {
  namespace: string;
  name: string;
  parts: number;
  sha256: string;
}

export interface Secret extends HasMetadata {
  data?: Record<string, string>;
}

export function describeChunks(namespace: string, name: string, bytes: Buffer): ChunkedSecret {
  return { namespace, name, parts: Math.ceil(bytes.length / MAX_PART_BYTES), sha256: sha256(bytes) };
}

export function tooLargeToSend(): UserError {
  return new UserError(
    `the source is larger than the ${MAX_CHUNKED_BYTES / 2 ** 20} MiB, compressed, that a Job can be sent`,
    {
      hint: "Leave large files out of it, or use the local runner.",
    },
  );
}

/** Creates the parts that are not there yet. */
export async function writeChunks(
  client: KubeClient,
  chunks: ChunkedSecret,
  bytes: Buffer,
  metadata: Pick<ObjectMeta, "labels" | "ownerReferences">,
): Promise<void> {
  for (const [index, ref] of partsOf(chunks).entries()) {
    if (await client.get(ref, { metadataOnly: true })) continue;
    const part = bytes.subarray(index * MAX_PART_BYTES, (index + 1) * MAX_PART_BYTES).toString("base64");
    const body = {
      metadata: { ...metadata, namespace: ref.namespace, name: ref.name },
      immutable: true,
      data: { part },
    };
    await client.create(SECRET, body, { metadataOnly: true }).catch(ifConflict);
  }
}

export async function readChunks(client: KubeClient, chunks: ChunkedSecret): Promise<Buffer> {
  const parts: Buffer[] = [];
  for (const ref of partsOf(chunks))
    parts.push(Buffer.from((await client.get<Secret>(ref))?.data?.part ?? "", "base64"));
  const bytes = Buffer.concat(parts);
  if (sha256(bytes) === chunks.sha256) return bytes;
  throw new UserError(
    `the Secrets ${chunks.namespace}/${chunks.name}-* were changed or deleted before the Job read them`,
  );
}

export function partsOf({ namespace, name, parts }: ChunkedSecret): ObjectRef[] {
  return Array.from({ length: parts }, (_, index) => ({ ...SECRET, namespace, name: `${name}-${index}` }));
}
