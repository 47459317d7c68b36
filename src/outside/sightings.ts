/** What a probe's answer means for a stack's record. All of it is pure. */
import { MOST_UNSURE_RUNS, type OutsideInput, type OutsideRecord, onlyAPlan } from "../ledger/outside-inputs.ts";
import { NOT_AN_INPUT } from "./adapter.ts";
import type { Sighting } from "./prober.ts";

export function keyOf({ source, access }: Pick<OutsideInput, "source" | "access">): string {
  return JSON.stringify([source, access]);
}

/** A record after a probe of some of its inputs. It is the same object if that has brought no news. */
export function afterProbe(record: OutsideRecord, sightings: ReadonlyMap<string, Sighting>, at: string): OutsideRecord {
  const inputs = record.inputs.map((input) => {
    const sighting = sightings.get(keyOf(input));
    return sighting ? sighted(input, sighting) : input;
  });
  const differs = (key: "seen" | "unchecked" | "server"): boolean =>
    inputs.some((input, index) => input[key] !== record.inputs[index]?.[key]);
  if (!differs("seen") && !differs("unchecked") && !differs("server")) return record;
  // What changes twice with no run in between is no answer to the stack's runs.
  const movedAgain = record.inputs.some(({ seen }, index) => seen !== undefined && seen !== inputs[index]?.seen);
  const echoes = movedAgain ? undefined : record.echoes;
  return { ...record, inputs, echoes, changedAt: differs("seen") ? at : record.changedAt };
}

function sighted(input: OutsideInput, sighting: Sighting): OutsideInput {
  if ("failure" in sighting) return { ...input, unchecked: sighting.failure };
  const { version, server } = sighting;
  if (version === input.read) return { ...input, server, seen: undefined, unchecked: undefined };
  if (version === NOT_AN_INPUT) return { ...input, unchecked: "these credentials do not tell its version" };
  // A switched VAULT_ADDR must not bring another environment's secrets into the stack.
  if (input.server !== undefined && server !== input.server && !(input.own || input.source.kind === "cluster"))
    return { ...input, unchecked: "this environment leads to another server than the one that it was read from" };
  if (version === input.disputed)
    return { ...input, unchecked: "it looks different from here than from where the stack runs" };
  return { ...input, seen: version, unchecked: undefined };
}

/** What a run knows of one input as it ends. */
export interface Evidence {
  input: Pick<OutsideInput, "name" | "source" | "access" | "own">;
  /** Taken after the engine had read it. */
  sighting: Sighting;
  /** Whether it was then still what the engine had read. */
  confirmed: boolean | undefined;
  /** As the record had it before the run. */
  earlier: OutsideInput | undefined;
  /** Whether probes went on until the run began. They leave the state of a stack that has not converged alone. */
  fresh: boolean;
  /** Whether another stack's latest apply has written it. */
  hasWriter?: boolean;
}

/**
 * The version to record must not be newer than the one that the engine read, or a change between the two would never be
 * noticed. It is known not to be if the content is confirmed, or if the same version was seen before the run.
 */
export function afterRun({
  input,
  sighting,
  confirmed,
  earlier,
  fresh,
  hasWriter,
}: Evidence): OutsideInput | Omit<OutsideRecord, "inputs"> {
  const before = earlier?.seen ?? earlier?.read;
  if ("failure" in sighting) return { ...input, server: earlier?.server, read: before, unchecked: sighting.failure };
  const { version, server } = sighting;
  if (version === NOT_AN_INPUT) return { gaps: [onlyAPlan(input.name)] };
  if (!confirmed && version !== before) {
    const unsureRuns = (earlier?.unsureRuns ?? 0) + 1;
    // Each further run would write it again, and Vault keeps only the last ten versions of a secret.
    // A known writer is the likelier cause, and it takes more runs to show that the two feed each other.
    const isOwnWrite = unsureRuns >= MOST_UNSURE_RUNS * (hasWriter ? 2 : 1) && !input.own;
    return { ...input, server, unsureRuns, ...(isOwnWrite ? { read: version } : { seen: version }) };
  }
  if (confirmed === false) return { unprobed: [`${input.name}: the engine reads it elsewhere than its settings say`] };
  // Without this, a probe that sees something else than the run does would call for one run after another.
  const disputed = version === earlier?.read ? (fresh && earlier.seen) || earlier.disputed : undefined;
  return { ...input, server, read: version, disputed };
}
