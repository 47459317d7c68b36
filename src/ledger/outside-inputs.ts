/** What the ledger stores about the things that a stack reads from beyond git: their versions, and never their values. */
import { some } from "../base/words.ts";

/** What a stack's last converged run read, and what has been seen of it since. */
export interface OutsideRecord {
  inputs: OutsideInput[];
  /** Why some inputs cannot be probed. The stack says so for as long as it follows its inputs. */
  unprobed?: string[];
  /** What is no input to follow, such as a credential that Vault makes anew for each read. No witness can vouch for it. */
  gaps?: string[];
  /** The rest of what no probe can read: other data sources, the output of commands, version tags. */
  planOnly?: string[];
  /** The run's plan was lost with its Holdfast, so it may have read more than `inputs`. */
  incomplete?: true;
  /** When a probe last found a version that it had not seen before. */
  changedAt?: string;
  writeOnly?: WriteOnly[];
  /** A hash of the state's encryption key, where `envFrom` may supply that. */
  key?: string;
  /** By a hash of each thing that the run wrote, how many runs in a row have done so with no change in git. */
  rewrites?: Record<string, number>;
  /** How many runs in a row have been for a secret or an object that changed soon after the run before. */
  echoes?: number;
}

/** A write-only argument whose value comes from outside inputs. */
export interface WriteOnly {
  /** The resource's block, with no keys. */
  address: string;
  argument: string;
  /** The argument whose change makes the provider send it, such as `data_wo_revision`. */
  trigger: string;
  /** A hash of the trigger's values. */
  revision: string;
  /** How many instances the block has. */
  instances: number;
  /** By name, the version of each input when the argument was last sent. */
  from: Record<string, Version>;
}

export interface OutsideInput {
  /** For people: `secret/platform`, `Secret shop/db`. */
  name: string;
  source: Source;
  access: Access;
  /** Set for the stack's own state. */
  own?: true;
  /** A hash of the address at which it was read. */
  server?: string;
  /** The version that the run read, or an older one. Absent if it may have changed while the run was at work. */
  read?: Version;
  /** The version that was last seen, where that is not `read`. */
  seen?: Version;
  /** Why the latest probe could not tell. */
  unchecked?: string;
  /** A version that a probe reported and the run then did not find, since the two do not see the same thing. */
  disputed?: Version;
  /** During how many runs in a row it may have changed. */
  unsureRuns?: number;
}

/** After this many such runs the stack is taken to write the input itself, and is not run again for that write. */
export const MOST_UNSURE_RUNS = 3;

export type Source =
  /** `path` has its mount. `mount` is set where that is known to be a KV engine of version 2. */
  | { kind: "vault"; path: string; mount?: string; namespace?: string; list?: true }
  | { kind: "kubernetes"; objects: Selection; part: "spec" | "status" | "all" }
  | { kind: "cluster" }
  | { kind: "local-state"; file: string }
  | { kind: "kubernetes-state"; namespace: string; name: string }
  | { kind: "pg-state"; schema: string; table: string; workspace: string }
  | { kind: "s3-state"; bucket: string; key: string }
  /** `ref` is a branch, a tag or `HEAD`. */
  | { kind: "git"; ref: string }
  /** A state that only the engine can read. */
  | { kind: "engine-state" };

/** One object, or with no `name` all that the selectors match. */
export interface Selection {
  apiVersion: string;
  kind: string;
  namespace?: string;
  name?: string;
  labelSelector?: string;
  fieldSelector?: string;
}

/** How to reach a source as the provider or the backend does. */
export interface Access {
  arguments: Record<string, Recipe>;
  /** The environment variables that Terragrunt gave the engine for its connections. */
  variables?: Record<string, Recipe>;
  /** Where the engine ran, from the fleet's root. Kept only if a relative path leads from there. */
  directory?: string;
}

/** An argument. A secret one is stored as the place where it was found. */
export type Recipe =
  | { is: string | number | boolean }
  | { variable: string }
  /** A file's text, or one value in an HCL or JSON file. A relative path is from the fleet's root. */
  | { file: string; at?: string[] }
  /** A path within the fleet, which another checkout has elsewhere. */
  | { path: string }
  | { join: Recipe[] }
  | { list: Recipe[] }
  | { object: Record<string, Recipe> }
  | { unknown: true };

/** `LABEL#HASH`, or `LABEL#HASH+NOTES`. The label, such as `version 3`, is for people and may be empty. */
export type Version = string;

export const ABSENT: Version = "absent";

function withoutNotes(version: Version): Version {
  return version.replace(/\+[^#]*$/, "");
}

function labelOf(version: Version): string {
  return version.split("#")[0] ?? "";
}

const STATE_WRITTEN = "its state was written by someone else";

/** For each input that is no longer as the last run read it, what has become of it. */
export function changesIn(outside: OutsideRecord | undefined): string[] {
  const changes = (outside?.inputs ?? []).flatMap((input) =>
    input.seen === undefined ? [] : describeChange(input, input.seen),
  );
  return outside?.incomplete
    ? [...changes, "what its interrupted run read from outside git is not on record"]
    : changes;
}

/** What is not known to be unchanged, and why. */
export function uncheckedIn(outside: OutsideRecord | undefined): string[] {
  const failed = (outside?.inputs ?? []).flatMap(({ name, unchecked }) => (unchecked ? `${name}: ${unchecked}` : []));
  const restless = (outside?.inputs ?? [])
    .filter(({ seen, unsureRuns = 0 }) => seen === undefined && unsureRuns >= MOST_UNSURE_RUNS)
    .map(
      ({ name }) => `${name}: it changes during every run, as if the stack wrote it, so no run follows such a change`,
    );
  return [...failed, ...restless, ...(outside?.unprobed ?? [])];
}

const ONLY_A_PLAN = "only a plan can check ";

export function onlyAPlan(name: string): string {
  return ONLY_A_PLAN + name;
}

/** As `uncheckedIn`, and with what no probe ever reads. */
export function allUncheckedIn(outside: OutsideRecord | undefined): string[] {
  const state = outside?.inputs.some(({ source }) => source.kind === "engine-state") ? ["its state"] : [];
  const unread = [...state, ...(outside?.planOnly ?? [])].map(onlyAPlan);
  return [...uncheckedIn(outside), ...(outside?.gaps ?? []), ...unread];
}

/** Whether a note is true of the stack for good, and so is no news. */
export function isPlanOnly(note: string): boolean {
  return note.startsWith(ONLY_A_PLAN);
}

const UNSENT = "is write-only, so raise";

/** The write-only arguments that have not been sent since one of their inputs changed. */
export function unsentIn(outside: OutsideRecord | undefined): string[] {
  return (outside?.writeOnly ?? []).flatMap(({ address, argument, trigger, from }) => {
    const changed = outside?.inputs.filter(
      ({ name, read, seen = read }) =>
        seen && Object.hasOwn(from, name) && withoutNotes(from[name] ?? "") !== withoutNotes(seen),
    );
    if (!changed?.length) return [];
    const names = some([...new Set(changed.map(({ name }) => name))]);
    return `${address} may still have the old value of ${names}: ${argument} ${UNSENT} ${trigger} to send it`;
  });
}

export function isUnsent(reason: string): boolean {
  return reason.includes(UNSENT);
}

/** The inputs that were there for the last run that converged, and are no more. */
export function goneIn(outside: OutsideRecord | undefined): string[] {
  const gone = outside?.inputs.filter(({ own, read, seen }) => !own && read !== undefined && seen === ABSENT);
  return gone?.map((input) => describeChange(input, ABSENT)) ?? [];
}

/** One input, as `status` and the API show it. */
export interface InputView extends Pick<OutsideInput, "name" | "unchecked"> {
  kind: Source["kind"];
  /** What the last run read, such as `version 3`, where the source has a word for it. */
  read?: string;
  /** What has become of it since. */
  change?: string;
  /** Set unless it is the stack's own state or cluster. */
  shared?: true;
}

export function inputViews(outside: OutsideRecord | undefined): InputView[] {
  return (outside?.inputs ?? []).map((input) => {
    const { name, source, read, seen, unchecked } = input;
    const change = seen && describeChange(input, seen);
    const shared = isShared(input) || undefined;
    return { name, kind: source.kind, read: labelOf(read ?? "") || undefined, change, unchecked, shared };
  });
}

/** Whether other stacks may read it too. A stack's state and its cluster are its own affair. */
export function isShared({ own, source }: OutsideInput): boolean {
  return !own && source.kind !== "cluster";
}

/** Whether a reason says no more than that the state has been written. The code that was applied is then still git's. */
export function isStateWrite(reason: string): boolean {
  return reason.startsWith(STATE_WRITTEN);
}

function describeChange({ name, source, own, read }: OutsideInput, seen: Version): string {
  if (read === undefined) return `${name} may have changed since its last run read it`;
  if (source.kind === "cluster") return `${name} is not the one that it was applied to`;
  if (seen === ABSENT) return `${name} is gone`;
  if (read === ABSENT && !own) return `${name} has appeared`;
  const [from, to] = [labelOf(read), labelOf(seen)];
  const step = from !== to && read !== ABSENT && `went from ${from} to ${to.replace(/^\S+ /, "")}`;
  if (own) return step ? `${STATE_WRITTEN}: it ${step}` : STATE_WRITTEN;
  return `${name} ${step || "has changed"}`;
}
