import assert from "node:assert/strict";
import type { Repository } from "../lab/repository.ts";
import { type Cost, measure } from "./meter.ts";
import type { Row } from "./report.ts";
import type { Services } from "./services.ts";

/** What every group of rows is given. */
export interface Bench extends Services {
  /** For the generated fleets. */
  directory: string;
  /** A checkout that the reading rows take in place of a generated fleet. */
  fleet?: string | undefined;
  /** The command that starts Holdfast. */
  holdfast: string[];
  parallelism: number;
  /** How often a short command is run. */
  repeat: number;
  /** A full-size number of stacks, after `--scale`. */
  scaled(stacks: number): number;
  /** Says what is about to be run. Throws once the benchmark is interrupted. */
  step(text: string): void;
}

export type Group = (bench: Bench) => AsyncGenerator<Row>;

/** Measures a command of Holdfast's, and returns its JSON too, so that a row can check that the work was done. */
export async function holdfast<Json>(
  bench: Bench,
  fleet: Repository,
  ...args: string[]
): Promise<Cost & { json: Json }> {
  const { stdout, ...cost } = await measure([...bench.holdfast, ...args, "--json"], { cwd: fleet.dir, env: bench.env });
  return { ...cost, json: JSON.parse(stdout) as Json };
}

/** Measures a sync, which must run exactly `expected` stacks. */
export async function sync(bench: Bench, fleet: Repository, expected: number): Promise<Cost> {
  const { json, ...cost } = await holdfast<{ stacks: { ran: boolean }[] }>(bench, fleet, "sync");
  assert.equal(json.stacks.filter((stack) => stack.ran).length, expected);
  return cost;
}
