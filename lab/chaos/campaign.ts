import { sha256 } from "../../src/base/digest.ts";
import type { Shape } from "./fleet.ts";
import type { Kill } from "./trial.ts";

const BACKENDS: Shape["backend"][] = ["kubernetes", "local", "s3", "pg"];

/** One fleet, killed once in each generation: in its first apply, and in a change to existing state. */
export interface Bout extends Pick<Shape, "ledger" | "backend" | "reuseProviders" | "terragrunt" | "rounds"> {
  kills: Kill[];
}

/** The same for the same seed. Every 20 kills cover each phase with each victim, and each ledger with each backend. */
export function campaign(seed: string, kills: number, phases: Kill["phase"][]): Bout[] {
  const random = (...key: unknown[]): number =>
    Number.parseInt(sha256(JSON.stringify([seed, key])).slice(0, 8), 16) / 2 ** 32;
  const pairs = phases.flatMap((phase) => (["holdfast", "tree"] as const).map((victim) => ({ phase, victim })));
  const all = Array.from({ length: Math.ceil(kills / pairs.length) }, (_, round) =>
    pairs.map((pair) => ({ ...pair, fraction: random(round, pair) })).sort((a, b) => random(a) - random(b)),
  )
    .flat()
    .slice(0, kills);
  const bouts = Array.from({ length: Math.ceil(kills / 2) }, (_, index) => all.slice(2 * index, 2 * index + 2));
  return bouts.map((own, index) => ({
    ledger: index % 2 === 0 ? "kubernetes" : "embedded",
    backend: BACKENDS[Math.floor(index / 2) % BACKENDS.length] as Shape["backend"],
    ...(index % 3 === 0 && { reuseProviders: false }),
    terragrunt: index % 5 === 4,
    rounds: own.some(({ phase }) => phase === "between" || phase === "next round"),
    kills: own,
  }));
}
