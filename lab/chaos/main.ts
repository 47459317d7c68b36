import { mkdtemp } from "node:fs/promises";
import { delimiter, join } from "node:path";
import { parseArgs } from "node:util";
import { UserError } from "../../src/base/errors.ts";
import type { Cleanup } from "../cleanups.ts";
import { request } from "../cluster.ts";
import type { Lab } from "../lab.ts";
import { startMinio } from "../minio.ts";
import { startPostgres } from "../postgres.ts";
import { initRepository } from "../repository.ts";
import { script } from "../script.ts";
import type { StateBackend } from "../state-backend.ts";
import { BACKENDS_ENVIRONMENT, installEnvironment } from "../toolchain.ts";
import { labWithCli } from "../with-cli.ts";
import { campaign } from "./campaign.ts";
import type { Shape } from "./fleet.ts";
import { type Kill, PHASES, trial, type Verdict } from "./trial.ts";

const OPTIONS = {
  kills: { type: "string", default: "500" },
  phase: { type: "string", multiple: true },
  seed: { type: "string", default: "1" },
  parallelism: { type: "string", default: "3" },
} as const;

function amountOf(flag: string, text: string): number {
  if (/^[1-9]\d*$/.test(text)) return Number(text);
  throw new UserError(`${flag} takes a whole number, 1 or more`);
}

function phasesOf(names = Object.keys(PHASES)): Kill["phase"][] {
  if (names.every((name) => Object.hasOwn(PHASES, name))) return names as Kill["phase"][];
  throw new UserError(`--phase takes one of: ${Object.keys(PHASES).join(", ")}`);
}

async function startBackends(
  { directory, env }: Lab,
  defer: (cleanup: Cleanup) => void,
): Promise<Partial<Record<Shape["backend"], StateBackend>>> {
  const programs = join(await installEnvironment(BACKENDS_ENVIRONMENT), "bin");
  const tools = { PATH: [programs, env.PATH].join(delimiter), HOME: env.HOME };
  const s3 = await startMinio(await mkdtemp(join(directory, "s3-")), tools);
  defer(s3.stop);
  const pg = await startPostgres(await mkdtemp(join(directory, "pg-")), tools);
  defer(pg.stop);
  return { s3, pg };
}

await script(async ({ signal, defer }) => {
  const { values } = parseArgs({ options: OPTIONS });
  const planned = campaign(values.seed, amountOf("--kills", values.kills), phasesOf(values.phase));
  const parallelism = amountOf("--parallelism", values.parallelism);
  const { lab, cli } = await labWithCli(defer);
  const { cluster } = lab;
  const servers = await startBackends(lab, defer);
  const env = { ...lab.env, ...servers.s3?.env, ...servers.pg?.env };
  await request(cluster, "/api/v1/namespaces", { method: "POST", body: { metadata: { name: "chaos" } } });

  const rows = new Map<string, Verdict[]>();
  let done = 0;
  const waiting = [...planned.entries()];
  const workers = Array.from({ length: parallelism }, async () => {
    for (let next = waiting.shift(); next; next = waiting.shift()) {
      const [index, { kills, ...kinds }] = next;
      const shape = { ...kinds, server: servers[kinds.backend], name: `chaos-${index}-fleet`, home: "chaos" };
      const repository = initRepository(join(lab.directory, shape.name), env);
      for (const [generation, kill] of kills.entries()) {
        if (signal.aborted) return;
        const verdict = await trial({ cli, env, cluster, repository, shape }, generation, kill);
        const row = `${shape.ledger} ledger, ${shape.backend} backend, ${kill.victim}`;
        rows.set(row, [...(rows.get(row) ?? []), verdict]);
        const what = `${row} killed in ${kill.phase} of generation ${generation}`;
        const how = [
          shape.terragrunt && "Terragrunt",
          shape.reuseProviders === false && "no reuse of providers",
          shape.rounds && "rounds",
        ].filter(Boolean);
        console.log([++done, verdict.faults.length > 0 ? "FAULT" : "ok", what, ...how].join("  "));
        for (const fault of verdict.faults) console.log(fault);
      }
    }
  });
  // Every worker ends before the lab does, even if one has thrown.
  await Promise.allSettled(workers);
  await Promise.all(workers);

  const all = [...rows.values()].flat();
  const tally = (verdicts: Verdict[]): Record<string, number> => ({
    kills: verdicts.length,
    "hit a live sync": verdicts.filter(({ hit }) => hit).length,
    "waited for an engine": verdicts.filter(({ recovery }) => recovery.waited).length,
    unlocked: verdicts.filter(({ recovery }) => recovery.unlocked).length,
    adopted: verdicts.filter(({ recovery }) => recovery.adopted).length,
    recovered: verdicts.filter(({ faults }) => faults.length === 0).length,
  });
  console.table(
    Object.fromEntries([...[...rows].sort(), ["all", all] as const].map(([row, verdicts]) => [row, tally(verdicts)])),
  );
  if (all.some(({ faults }) => faults.length > 0)) process.exitCode = 1;
  // A campaign that was cut short has not passed.
  signal.throwIfAborted();
});
