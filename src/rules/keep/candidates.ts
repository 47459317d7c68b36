/** Sorts live changes into those that an edit might keep, and those that need a person. No engine is asked. */
import { posix, resolve } from "node:path";
import { digest } from "../../base/digest.ts";
import { MASK, type Secrets } from "../../base/secrets.ts";
import { redactFinding } from "../../drift/finding.ts";
import { isKeepable } from "../../drift/keepable.ts";
import type { RawLiveChange } from "../../drift/live/live-changes.ts";
import { VERSIONED_SECRET } from "../../drift/live/vault-secrets.ts";
import type { ResourceChange } from "../../engine/formats/plan.ts";
import { automaticVarFiles } from "../../fleet/inputs/file-names.ts";
import type { Fleet, Stack } from "../../fleet/stack.ts";
import type { Tree } from "../../git/tree.ts";
import { jsonWithoutSecrets } from "../../provider/secret-names.ts";
import { rootsOf } from "../from-drift/definition.ts";
import type { FileChange } from "../patch.ts";
import type { Observation } from "../proof/observation.ts";
import { resourcesIn } from "../proof/side-effects.ts";
import { sourceFilesOf } from "../sources.ts";
import { byRank } from "./amendment.ts";
import { holdsGeneratedSecret } from "./generated-values.ts";
import { ignoredValueMoved } from "./ignored-values.ts";
import { Draft } from "./source/draft.ts";
import { instanceAt, placeOf } from "./source/modules.ts";
import { type Place, Refusal, refuse } from "./source/origin.ts";
import type { Root } from "./source/root-variables.ts";
import { type Subject, type Way, waysToKeep } from "./ways.ts";

export interface StackChange {
  stack: string;
  change: RawLiveChange;
}

export interface Refused extends StackChange {
  at: Place;
  reason: string;
}

/** A way that can be written. `id` is the same for two that give the same text. */
export interface Edit extends Way {
  id: string;
  at: Place;
  files: string[];
}

/** Changes that one edit would keep together, as when two resources take their image from one local. */
export interface Candidate {
  changes: StackChange[];
  /** To be tried in order. */
  edits: Edit[];
}

export function candidatesIn(
  tree: Tree,
  fleet: Fleet,
  observed: ReadonlyMap<Stack, Observation>,
): { candidates: Candidate[]; refused: Refused[] } {
  const candidates = new Map<string, Candidate>();
  const refused: Refused[] = [];
  const readers = ({ files }: Edit): number =>
    fleet.stacks.filter(({ inputs }) => inputs.some(({ name }) => files.includes(name))).length;
  for (const [stack, observation] of observed) {
    const root = rootOf(tree, fleet, stack, observation);
    const resources = resourcesIn(observation);
    for (const change of observation.live.filter(isKeepable)) {
      const resource = resources.get(change.address) as ResourceChange;
      const subject = { change, resource, root, chart: observation.charts.get(change.address) };
      const edits = editsFor(tree, subject, observation.secrets);
      if (edits instanceof Refusal) {
        refused.push({ stack: stack.path, change, at: edits.at, reason: edits.message });
        continue;
      }
      const id = edits[0]?.id ?? "";
      const candidate = candidates.get(id) ?? { changes: [], edits: edits.toSorted((a, b) => readers(a) - readers(b)) };
      candidate.changes.push({ stack: stack.path, change });
      candidates.set(id, candidate);
    }
  }
  return { candidates: [...candidates.values()], refused };
}

/** The distinct edits that can be written, or why the most likely cannot. */
export function editsFor(tree: Tree, subject: Subject, secrets: Secrets): Edit[] | Refusal {
  const { change, root } = subject;
  const reason = whyNotWritten(change, secrets);
  const barred: Way = {
    rank: [],
    write: (draft) => refuse(placeOf(instanceAt(draft, root, change.address)), reason ?? ""),
  };
  const edits = new Map<string, Edit>();
  let first: Refusal | undefined;
  for (const way of reason ? [barred] : waysToKeep(subject)) {
    const draft = draftOf(tree, [way]);
    if (draft instanceof Refusal) first ??= draft;
    else {
      const changes = draft.changes();
      const [id, at] = [digest(changes), draft.places.at(-1)];
      if (at && changes.length > 0)
        edits.set(id, edits.get(id) ?? { ...way, id, at, files: changes.map(({ path }) => path) });
    }
  }
  if (edits.size > 0) return [...edits.values()];
  return (
    first ??
    new Refusal(placeOf(instanceAt(new Draft(tree), root, change.address)), "the source has the live value already")
  );
}

/** The files with all of these edits, or why they do not go together. */
export function changesOf(tree: Tree, edits: readonly Way[]): FileChange[] | Refusal {
  const draft = draftOf(tree, edits.toSorted(byRank));
  return draft instanceof Refusal ? draft : draft.changes();
}

/** The attribute under `ignore_changes` that these edits change too, if there is one. */
export function ignoredValueMovedBy(
  { tree, fleet }: { tree: Tree; fleet: Fleet },
  stack: Stack,
  edits: readonly Way[],
  [before, after]: [Observation, Observation],
): string | undefined {
  const draft = draftOf(tree, edits.toSorted(byRank));
  if (draft instanceof Refusal) return undefined;
  const installed = new Map(
    [...after.modules].map(([calls, files]) => [
      calls,
      files.map((file) => ({ ...file, readOnlyReason: "the file is downloaded" })),
    ]),
  );
  return ignoredValueMoved(
    [...resourcesIn(after).values()],
    { draft: new Draft(tree), root: { ...rootOf(tree, fleet, stack, before), installed } },
    { draft, root: { ...rootOf(tree, fleet, stack, after), installed } },
  );
}

function draftOf(tree: Tree, ways: readonly Way[]): Draft | Refusal {
  const draft = new Draft(tree);
  try {
    for (const way of ways) way.write(draft);
    return draft;
  } catch (error) {
    if (error instanceof Refusal) return error;
    throw error;
  }
}

function whyNotWritten(change: RawLiveChange, secrets: Secrets): string | undefined {
  if (change.fate === "overwritten") return "a commit that is not applied yet changes it too";
  if (isSecret(change, secrets)) return "the value is a secret, which is never written";
  if (change.unread) return "the provider has no argument for it: undo it by hand";
  if (holdsGeneratedSecret(change.found, change.path))
    return "the value looks like a secret: if it is none, write it by hand";
  if (change.part) return "a commit that is not applied yet changes another part of it: add the live part by hand";
  return undefined;
}

function isSecret(change: RawLiveChange, secrets: Secrets): boolean {
  if (change.type === VERSIONED_SECRET && change.unread) return true;
  if (change.found === undefined) return false;
  const text = JSON.stringify(change.found);
  return (
    redactFinding(change, secrets, "").found === MASK ||
    jsonWithoutSecrets(change.found) !== text ||
    secrets.mask(text) !== text
  );
}

function rootOf(tree: Tree, fleet: Fleet, stack: Stack, { plan, fromEnvironment }: Observation): Root {
  const { directory, kind, inputs, settings } = stack;
  const declared = settings.varFiles.map((file) => resolve(tree.root, directory, file));
  // Those of Terragrunt's `extra_arguments` and of `TF_CLI_ARGS`.
  const others = inputs
    .filter(({ name, via }) => via.startsWith("var file at") && automaticVarFiles([posix.basename(name)]).length === 0)
    .map(({ name }) => resolve(tree.root, name));
  const roots = kind === "terragrunt" ? rootsOf(sourceFilesOf(tree), stack) : [];
  const isShared = (file: string): boolean =>
    fleet.stacks.some(
      (other) => other.path !== stack.path && other.inputs.some(({ name }) => resolve(tree.root, name) === file),
    );
  return {
    name: directory,
    ownVarFile: stack.deployment === undefined ? undefined : declared.findLast((file) => !isShared(file)),
    directories: [...new Set([directory, ...roots])].map((one) => resolve(tree.root, one)),
    isUnit: kind === "terragrunt",
    varFiles: [...others.filter((file) => !declared.includes(file)), ...declared],
    fromEnvironment,
    values: plan.variables ?? {},
  };
}
