/**
 * An engine that cannot reach its backend at the end of an apply leaves the state in `errored.tfstate`. A plan without
 * it would create everything again. With the Kubernetes ledger the file is moved into Secrets, where the stack's next
 * run finds it on any runner. With the embedded one it stays on this disk.
 */
import { randomUUID } from "node:crypto";
import { statSync } from "node:fs";
import { readFile, rename, rm } from "node:fs/promises";
import { join, relative, resolve } from "node:path";
import { messageOf, UserError } from "../../base/errors.ts";
import { shellCommand } from "../../base/words.ts";
import { isEncryptedState } from "../../engine/encrypted-state.ts";
import type { Engine } from "../../engine/engine.ts";
import { EngineError, isEngineError } from "../../engine/errors.ts";
import { UNSAVED_STATE } from "../../engine/formats/state-files.ts";
import { workingDirectoryOf } from "../../engine/terragrunt/working-copy.ts";
import { lineageOf } from "../../guard/state-identity.ts";
import type { JournalEntry } from "../../ledger/records.ts";
import type { ClaimedRun, Run } from "../context.ts";
import type { Outcome } from "../outcome.ts";
import type { RunEnvironment, RunRequest } from "../request.ts";
import { describeKeptState, keepState, keepStateOrWait, pushKeptState, stateOwnerOf } from "./kept-state.ts";

type Located = Pick<RunEnvironment, "root" | "ledger" | "stateOwner"> & { request: RunRequest };

/** Pushes the state that an earlier apply could not save, from wherever it was left. Throws if it cannot. */
export async function pushUnsavedState(run: Run): Promise<void> {
  const { request, record, ledger, engine, root, log } = run;
  const push = async (state: string): Promise<boolean> => {
    log.enter("recover", "pushing the state that an earlier apply could not save");
    return pushIfNewer(engine, isEncryptedState(state) ? await decrypt(run, state) : state);
  };
  if (ledger.cluster) await pushKeptState(ledger.cluster, run.stateOwner ?? stateOwnerOf(ledger, request.stack), push);

  const file = await fileLeftBy(run, record.interrupted ?? []);
  if (file === undefined) return;
  const state = await readFile(file, "utf8");
  if (await push(state)) return rm(file);
  const steps = isEncryptedState(state)
    ? `${pushByHand(request, file, ["-force"])}\nEither way, then delete the file.`
    : `run \`${execCommand(request, "state", "push", "-force", file)}\`. Either way, then delete it.`;
  throw new UserError(
    `an earlier apply could only save its state to ${relative(root, file)}, and the backend's has changed since`,
    { hint: `Compare the two. If the file is right, ${steps}` },
  );
}

async function decrypt({ engine, request, signal, ledger }: Run, state: string): Promise<string> {
  const plain = await engine.decryptState(state).catch((error: unknown) => {
    if (!(error instanceof EngineError) || signal.aborted) throw error;
    return error;
  });
  if (typeof plain === "string" && plain !== "") return plain;
  const secrets = ledger.cluster ? " It is gzipped in the ledger's Secrets tfunsaved-…, under the key `part`." : "";
  // The apply that could not save its state could not release its lock either.
  const byHand = pushByHand(request, UNSAVED_STATE, ["-lock=false"]);
  throw new UserError(`the state that an earlier apply could not save cannot be decrypted\n${messageOf(plain)}`, {
    hint: `Put back the key that it was written with, or ${byHand}\nThen delete the encrypted copy.${secrets}`,
  });
}

/** `state push` reads only plain text, and `state pull` decrypts only the backend's state. */
function pushByHand(request: RunRequest, file: string, flags: string[]): string {
  const { directory, settings } = request.stack;
  const override = join(directory, "recover_override.tf");
  const copy = settings.workspace && settings.workspace !== "default" ? `/DIR/${settings.workspace}` : "/DIR";
  return [
    "decrypt and push it by hand, with a private directory as /DIR:",
    `1. Copy ${file} to ${copy}/terraform.tfstate`,
    `2. Write ${override}, with a \`backend "local"\` whose path is /DIR/terraform.tfstate and whose workspace_dir is /DIR`,
    `3. ${execCommand(request, "state", "pull")} > /DIR/plain.tfstate`,
    `4. Delete ${override}`,
    `5. ${execCommand(request, "state", "push", ...flags, "/DIR/plain.tfstate")}`,
  ].join("\n");
}

function execCommand({ stack }: RunRequest, ...args: string[]): string {
  return shellCommand("holdfast", "exec", stack.path, "--", ...args);
}

/** After a failure: moves any state that this run's engine could not save into Secrets, and says so in the outcome. */
export async function keepUnsavedState(run: ClaimedRun, outcome: Outcome): Promise<Outcome> {
  const { journal, inPod, liftDeadline, log } = run;
  if (journal && outcome.abrupt)
    await setAside(run, journal.entry).catch((error: unknown) => log.write(messageOf(error)));
  // A pod's files go when it ends, so it keeps trying. Elsewhere the file stays for the next run on this disk.
  const keep: typeof keepState = inPod
    ? (client, state) => keepStateOrWait(client, state, { say: (line) => log.write(line), liftDeadline })
    : keepState;
  const kept = await moveToSecrets(run, journal ? [journal.entry] : [], keep).catch((error: unknown) =>
    log.write(messageOf(error)),
  );
  return kept ? { ...outcome, reasons: [kept, ...outcome.reasons] } : outcome;
}

/** Moves the state that one of these runs left on this disk. Gives a line that says where it is now, if there was one. */
export async function moveToSecrets(run: Located, runs: JournalEntry[], keep = keepState): Promise<string | undefined> {
  const { ledger, request } = run;
  const file = await fileLeftBy(run, runs);
  if (!ledger.cluster || file === undefined) return undefined;
  const owner = run.stateOwner ?? stateOwnerOf(ledger, request.stack);
  await keep(ledger.cluster, { owner, file });
  await rm(file);
  return describeKeptState(ledger.cluster, owner);
}

/** The engine has one name for the file, so the next deployment to fail in that directory would write over it. */
async function setAside(run: Located, failed: JournalEntry): Promise<void> {
  const own = fileOfDeployment(run);
  const file = own && (await fileLeftBy(run, [failed]));
  if (own && file) await rename(file, own);
}

function fileOfDeployment({ root, request: { stack } }: Located): string | undefined {
  return stack.deployment && resolve(root, stack.directory, `errored@${stack.deployment}.tfstate`);
}

/** A file that is older than these runs' applies, such as one that came with the source, is left alone. */
async function fileLeftBy(run: Located, runs: JournalEntry[]): Promise<string | undefined> {
  const { root, request } = run;
  const firstApply = runs.find(({ step }) => step?.command === "apply");
  if (!firstApply) return undefined;
  const directory = resolve(root, request.stack.directory);
  const since = Date.parse(firstApply.startedAt);
  const isNew = (file: string): boolean => (statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0) >= since;
  const places = [workingDirectoryOf(directory, request.stack.deployment), directory];
  const file = places.map((place) => join(place, UNSAVED_STATE)).find(isNew);
  const own = fileOfDeployment(run);
  if (own === undefined || (file !== undefined && (await mayBeOwn(run, file)))) return file;
  return isNew(own) ? own : undefined;
}

/** Whether a file in a directory with several deployments can be this one's. Encryption leaves the lineage readable. */
async function mayBeOwn({ ledger, request }: Located, file: string): Promise<boolean> {
  const lineage = lineageOf({ lineage: /"lineage": ?"([^"]*)"/.exec(await readFile(file, "utf8"))?.[1] });
  const { applied } = await ledger.stack(request.stack.path);
  if (applied?.lineage !== undefined) return applied.lineage === lineage;
  const owners = lineage === undefined ? [] : await ledger.inventory.stacksWithState(lineage);
  return owners.every((owner) => owner === request.stack.path);
}

/** False where the engine refuses, because the backend's state is newer or of another lineage. */
async function pushIfNewer(engine: Engine, state: string): Promise<boolean> {
  // A first apply can leave a state with no lineage, which the engine would push over any other. The text is edited,
  // because parsing it would round large numbers.
  const identified = state.replace(/^(\{[^{]*"lineage": ?)""/, `$1"${randomUUID()}"`);
  try {
    await engine.pushState(identified, { force: false });
    return true;
  } catch (error) {
    if (isEngineError(error, "state-refused")) return false;
    throw error;
  }
}
