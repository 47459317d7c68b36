/** The Secrets in which a state that its backend did not take waits for the stack's next run. */
import { readFile } from "node:fs/promises";
import { gunzipSync, gzipSync } from "node:zlib";
import { sha256 } from "../../base/digest.ts";
import { ifMissing, messageOf, UserError } from "../../base/errors.ts";
import { pause } from "../../base/pause.ts";
import { shellCommand } from "../../base/words.ts";
import type { Stack } from "../../fleet/stack.ts";
import { describeChunks, type Secret, writeChunks } from "../../kube/chunked-secret.ts";
import type { KubeClient } from "../../kube/client.ts";
import { SECRET } from "../../kube/kinds.ts";
import { labelFor, labelValue } from "../../kube/names.ts";
import type { KubernetesAddress, Ledger } from "../../ledger/ledger.ts";

const OBJECT = "holdfast.dev/unsaved-state";
const BACKEND = "holdfast.dev/backend";
const PARTS = "holdfast.dev/parts";
const RETRY_MS = 2000;

/** Whose state it is: a fleet's stack, or a `Terraform` object. Like the state itself, it goes to whatever has the name next. */
export interface StateOwner {
  namespace: string;
  name: string;
  /** A hash that changes with where the state belongs. */
  backend: string;
}

/** Where an engine would leave a state that it could not save. */
export interface StateFile {
  owner: StateOwner;
  file: string;
}

type Named = Pick<StateOwner, "namespace" | "name">;

/** For a stack of a fleet on the Kubernetes ledger. */
export function stateOwnerOf({ address }: Ledger, { path, initFingerprint }: Stack): StateOwner {
  const { namespace, name } = address as KubernetesAddress;
  const label = labelFor(`${name}-${path}`, 63, JSON.stringify([name, path]));
  return { namespace, name: label, backend: initFingerprint.slice(0, 16) };
}

/** Does nothing if there is no such file. It can be repeated after a failure. */
export async function keepState(client: KubeClient, { owner, file }: StateFile): Promise<void> {
  const state = await readFile(file).catch(ifMissing);
  if (!state?.length) return;
  const bytes = gzipSync(state);
  const chunks = describeChunks(
    owner.namespace,
    labelFor(`tfunsaved-${owner.name}`, 63, owner.name + sha256(state)),
    bytes,
  );
  const labels = { [OBJECT]: labelValue(owner.name), [BACKEND]: owner.backend, [PARTS]: String(chunks.parts) };
  await writeChunks(client, chunks, bytes, { labels }).catch((error: unknown) => {
    throw new UserError(`the only copy of the state is ${file}, and it cannot be put in a Secret: ${messageOf(error)}`);
  });
}

/** For a pod, whose files go when it ends. It ignores signals, since giving up would lose the only copy of the state. */
export async function keepStateOrWait(
  client: KubeClient,
  state: StateFile,
  { say, liftDeadline }: { say(line: string): void; liftDeadline?: (() => void) | undefined },
): Promise<void> {
  for (let said = ""; ; await pause(RETRY_MS)) {
    const problem = await keepState(client, state).then(() => undefined, messageOf);
    if (problem === undefined) return;
    liftDeadline?.();
    if (problem !== said) say(`${problem}\nThis pod stays, and keeps trying.`);
    said = problem;
  }
}

/** `push` gives false if the backend refuses. That throws, since a plan without the state would create everything again. */
export async function pushKeptState(
  client: KubeClient,
  owner: StateOwner,
  push: (state: string) => Promise<boolean>,
): Promise<void> {
  const parts = await findParts(client, owner);
  if (parts.length === 0) return;
  const allSay = (label: string, value: string): boolean =>
    parts.every(({ metadata }) => metadata.labels?.[label] === value);
  if (!allSay(PARTS, String(parts.length))) throw refusal(owner, "its Secrets do not make up one whole state");
  if (!allSay(BACKEND, owner.backend))
    throw refusal(owner, "the configuration of its workspace or backend has changed since");
  const state = gunzipSync(Buffer.concat(parts.map(({ data }) => Buffer.from(data?.part ?? "", "base64"))));
  if (!(await push(state.toString()))) throw refusal(owner, "the backend's state has changed since");
  for (const { metadata } of parts) await client.delete({ ...SECRET, namespace: owner.namespace, name: metadata.name });
}

/** A line for the reasons of a run that has failed, if it has a state in Secrets. */
export async function describeKeptState(client: KubeClient, owner: Named): Promise<string | undefined> {
  const names = (await findParts(client, owner)).map(({ metadata }) => metadata.name);
  if (names.length === 0) return undefined;
  return `A state that the backend did not take was kept in Secret ${names.join(", ")}, to be pushed before the next plan.`;
}

async function findParts(client: KubeClient, owner: Named): Promise<Secret[]> {
  const { items } = await client.list<Secret>(SECRET, { namespace: owner.namespace, labelSelector: selectorOf(owner) });
  return items.sort((a, b) => a.metadata.name.localeCompare(b.metadata.name, "en", { numeric: true }));
}

function selectorOf({ name }: Named): string {
  return `${OBJECT}=${labelValue(name)}`;
}

function refusal(owner: StateOwner, why: string): UserError {
  const remove = shellCommand("kubectl", "delete", "secret", "-n", owner.namespace, "-l", selectorOf(owner));
  return new UserError(`the kept state was not pushed: ${why}`, {
    hint: `Compare it with the backend's, and push it by hand if it is right. Either way, then run: ${remove}`,
  });
}
