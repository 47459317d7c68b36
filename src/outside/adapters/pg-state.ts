/** A state of the `pg` backend. Two queries serve a few hundred states. */
import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import type { Client, ClientConfig } from "pg";
import { messageOf, UserError } from "../../base/errors.ts";
import { textAt } from "../../provider/values.ts";
import type { Adapter, Site, SourceOf } from "../adapter.ts";
import { HEAD_BYTES, isWhatWasRead, type StateSaw, versionInText } from "./state-text.ts";

// Where there is no `navigator`, as before Node 21, the driver makes a `Response` to tell where it runs. That loads all of
// Node's `fetch`, which costs a sync with nothing to do a twentieth of its time.
if (!("navigator" in globalThis)) Object.assign(globalThis, { navigator: { userAgent: "Node.js/20" } });

type Row = SourceOf<"pg-state">;

/** A query takes a lock on each table that it reads, and a server has room for only so many. */
const TABLES_AT_ONCE = 200;

const VARIABLES = {
  host: "PGHOST",
  port: "PGPORT",
  dbname: "PGDATABASE",
  user: "PGUSER",
  password: "PGPASSWORD",
  sslmode: "PGSSLMODE",
  sslrootcert: "PGSSLROOTCERT",
  sslcert: "PGSSLCERT",
  sslkey: "PGSSLKEY",
};

export const pgState: Adapter<Row> = {
  variables: /^PG/,
  connect(given, site) {
    const text = textAt(given, "conn_str") ?? site.env.PG_CONN_STR;
    if (!text) throw new UserError("the database's address is not known here: set PG_CONN_STR");
    const config = configOf(text, site);
    const address = `PostgreSQL at ${config.host}:${config.port}/${config.database}`;
    const read = (rows: Row[], column: string, signal: AbortSignal): Promise<(string | undefined)[]> =>
      withClient(config, signal, (client) => textsOf(client, rows, column)).catch((cause: unknown) => {
        throw new UserError(`cannot read ${address}: ${messageOf(cause)}`, { cause });
      });
    return {
      address,
      versionsOf(rows, signal) {
        const heads = read(rows, `left(data, ${HEAD_BYTES})`, signal);
        return rows.map(async (_row, at) => versionInText((await heads)[at]));
      },
      confirms: async (row, saw: StateSaw, signal) =>
        isWhatWasRead((await read([row], "outputs" in saw ? "data" : `left(data, ${HEAD_BYTES})`, signal))[0], saw),
    };
  },
};

/** A connection is not kept, since a small server has few and the engines need them. */
async function withClient<T>(
  config: ClientConfig,
  signal: AbortSignal,
  work: (client: Client) => Promise<T>,
): Promise<T> {
  const { default: pg } = await import("pg");
  signal.throwIfAborted();
  const client = new pg.Client(config);
  const drop = (): unknown => client.connection.stream.destroy();
  // The call that is waiting gets the same error.
  client.on("error", () => {});
  signal.addEventListener("abort", drop);
  try {
    await client.connect();
    return await work(client);
  } finally {
    await client.end();
    signal.removeEventListener("abort", drop);
  }
}

async function textsOf(client: Client, rows: Row[], column: string): Promise<(string | undefined)[]> {
  const tables = rows.map(({ schema, table }) => [schema, table].map(client.escapeIdentifier).join("."));
  const existing = await client.query<{ at: number }>(
    "select at::int - 1 as at from unnest($1::text[]) with ordinality as t(name, at) where to_regclass(name) is not null",
    [tables],
  );
  const texts: (string | undefined)[] = rows.map(() => undefined);
  for (let first = 0; first < existing.rows.length; first += TABLES_AT_ONCE) {
    const some = existing.rows.slice(first, first + TABLES_AT_ONCE);
    const selects = some.map(
      ({ at }, n) => `select ${at} as at, ${column} as text from ${tables[at]} where name = $${n + 1}`,
    );
    const workspaces = some.map(({ at }) => rows[at]?.workspace);
    for (const { at, text } of (await client.query(selects.join(" union all "), workspaces)).rows) texts[at] = text;
  }
  return texts;
}

/** Reads a connection string as the engines' driver does: a URL or `key=value` pairs, over the `PG` variables. */
function configOf(text: string, { env, directory }: Site): ClientConfig {
  const written = /^postgres(ql)?:\/\//.test(text) ? partsOfUrl(text) : pairsIn(text);
  const setting = (name: keyof typeof VARIABLES): string | undefined =>
    written[name] || env[VARIABLES[name]] || undefined;
  const file = (name: keyof typeof VARIABLES): string | undefined => {
    const path = setting(name);
    return path && readFileSync(resolve(directory, path), "utf8");
  };
  const [host = "localhost", mode = "require", user] = [
    setting("host"),
    setting("sslmode"),
    setting("user") ?? env.USER,
  ];
  const ca = file("sslrootcert");
  const tls = {
    ...{ ca, cert: file("sslcert"), key: file("sslkey") },
    rejectUnauthorized: mode.startsWith("verify") || ca !== undefined,
    ...(mode !== "verify-full" && { checkServerIdentity: () => undefined }),
  };
  return {
    ...{ host, user, port: Number(setting("port") ?? 5432), database: setting("dbname") ?? user },
    password: setting("password"),
    ssl: mode === "disable" || host.startsWith("/") ? false : tls,
    application_name: "holdfast",
  };
}

function partsOfUrl(text: string): Record<string, string> {
  try {
    const { hostname, port, username, password, pathname, searchParams } = new URL(text);
    const parts = { host: hostname.replace(/^\[|\]$/g, ""), port, user: username, password, dbname: pathname.slice(1) };
    const decoded = Object.entries(parts).map(([name, part]) => [name, decodeURIComponent(part)]);
    return Object.fromEntries([...decoded, ...searchParams]);
  } catch {
    throw new UserError("the backend's conn_str is not a valid URL");
  }
}

function pairsIn(text: string): Record<string, string> {
  const pairs = [...text.matchAll(/(\w+)\s*=\s*(?:'((?:[^'\\]|\\.)*)'|(\S*))/g)];
  return Object.fromEntries(pairs.map(([, key, quoted, bare = ""]) => [key, (quoted ?? bare).replace(/\\(.)/g, "$1")]));
}
