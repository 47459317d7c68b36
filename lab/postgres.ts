import { randomBytes } from "node:crypto";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { startDaemon } from "./daemon.ts";
import { freePort } from "./ports.ts";
import { run, succeed } from "./program.ts";
import type { StateBackend } from "./state-backend.ts";

export interface Postgres extends StateBackend {
  /** The connection string, without the password. */
  url: string;
  /** Runs SQL, and returns a line for each row with `|` between columns. The state `name` is in `"name".states`. */
  sql(statements: string): Promise<string>;
}

const USER = "lab";

/** Starts a real PostgreSQL on loopback, with its files under `directory`. Each state has a schema of its own. */
export async function startPostgres(directory: string, tools: NodeJS.ProcessEnv): Promise<Postgres> {
  const port = await freePort();
  const data = join(directory, "data");
  const passwordFile = join(directory, "password");
  const url = `postgres://${USER}@127.0.0.1:${port}/postgres?sslmode=disable`;
  const env = { PGPASSWORD: randomBytes(12).toString("hex") };
  await writeFile(passwordFile, env.PGPASSWORD);
  const access = [`--username=${USER}`, `--pwfile=${passwordFile}`, "--auth=scram-sha-256"];
  await succeed(...unprivileged("initdb", [data, ...access, "--no-sync", "--no-locale", "--encoding=UTF8"]), {
    env: tools,
  });

  const sql = async (input: string): Promise<string> => {
    const flags = ["--no-psqlrc", "--quiet", "--tuples-only", "--no-align", "--set=ON_ERROR_STOP=1"];
    return (await succeed("psql", [...flags, url], { env: { ...tools, ...env }, input })).trimEnd();
  };
  const settings = [
    "--listen_addresses=127.0.0.1",
    `--port=${port}`,
    "--unix_socket_directories=",
    "--fsync=off",
    // Keeps shared memory in the data directory, so that a killed server leaves nothing in /dev/shm.
    "--dynamic_shared_memory_type=mmap",
  ];
  const daemon = await startDaemon(...unprivileged("postgres", ["-D", data, ...settings]), {
    env: tools,
    log: join(directory, "postgres.log"),
    ready: () => sql("select 1"),
  });
  return {
    env,
    url,
    sql,
    block: (name) => `backend "pg" {\n    conn_str    = "${url}"\n    schema_name = "${name}"\n  }`,
    isLocked: async (name) =>
      (await sql(`select 1 from pg_locks join "${name}".states on objid = id where locktype = 'advisory'`)) !== "",
    async stop() {
      // Its workers have process groups of their own, so only the server can end them at once.
      await run(...unprivileged("pg_ctl", ["stop", "-D", data, "--mode=immediate"]), { env: tools });
      await daemon.stop();
    },
  };
}

/** PostgreSQL does not run as root, so root starts it in a user namespace in which it has an ordinary id. */
function unprivileged(program: string, args: string[]): [string, string[]] {
  if (process.getuid?.() !== 0) return [program, args];
  return ["unshare", ["--map-user=1000", "--map-group=1000", program, ...args]];
}
