/** Which of the machine's loopback ports a plan under bubblewrap reaches, and the relay that takes it there. */
import { connect, isIPv4, type Server, type Socket } from "node:net";

const DEFAULT_PORTS: Record<string, number> = { http: 80, https: 443, postgres: 5432, postgresql: 5432, mysql: 3306 };
/** A URL, or `host:port`. */
const ADDRESS = /(?:^|[\s,"'=])(?:([a-z][a-z\d+]*):\/\/(?:[^\s/]*@)?)?(\[[\da-f:]+\]|[\w.-]+)(?::(\d+))?/gi;

/** The loopback ports that these variables and other `texts` name. `hosts` is the text of `/etc/hosts`. */
export function loopbackPortsIn(env: NodeJS.ProcessEnv, texts: string[], hosts: string): number[] {
  const aliases = hosts.split("\n").flatMap((line) => {
    const [address = "", ...names] = line.replace(/#.*/, "").trim().toLowerCase().split(/\s+/);
    return isLoopback(address) ? names : [];
  });
  // k3d writes 0.0.0.0 into its kubeconfig.
  const local = new Set(["localhost", "0.0.0.0", "[::1]", ...aliases]);
  const values = Object.entries(env).flatMap(([name, value = ""]) => (/^no_proxy$/i.test(name) ? [] : value));
  const ports = [...values, ...texts, ...postgresAddresses(env)].flatMap((text) =>
    [...text.toLowerCase().matchAll(ADDRESS)].flatMap(([, scheme = "", host = "", port]) =>
      local.has(host) || isLoopback(host) ? Number(port ?? DEFAULT_PORTS[scheme]) : [],
    ),
  );
  return [...new Set(ports.filter(isPort))];
}

export function isPort(port: number): boolean {
  return Number.isInteger(port) && port > 0 && port < 2 ** 16;
}

/** PostgreSQL's clients also take the host and the port apart, and fall back on localhost. */
function postgresAddresses({ PG_CONN_STR: connection, PGHOST, PGPORT }: NodeJS.ProcessEnv): string[] {
  if (!(connection || PGHOST || PGPORT)) return [];
  const url = connection?.includes("://") ? URL.parse(connection) : undefined;
  if (url === null) return [];
  const keyword = (name: string): string | undefined =>
    new RegExp(`(?:^|[\\s?&])${name}\\s*=\\s*'?([^\\s'&]+)`).exec(connection ?? "")?.[1];
  const host = keyword("host") || url?.hostname || PGHOST || "localhost";
  return [`${host === "::1" ? "[::1]" : host}:${keyword("port") || url?.port || PGPORT || 5432}`];
}

function isLoopback(address: string): boolean {
  return address === "::1" || (isIPv4(address) && address.startsWith("127."));
}

/** Joins each connection that `server` takes in a plan's network to the same port here. Gives the way to end them all. */
export function relayToLoopback(server: Server): () => void {
  const open = new Set<Socket>();
  // Each takes two of the daemon's file descriptors.
  server.maxConnections = 256;
  server.on("error", () => {});
  server.on("connection", (inside) => {
    const asked = inside.localAddress?.replace(/^::ffff:/, "") ?? "";
    if (!isLoopback(asked)) return void inside.destroy();
    // The client has been answered already, so it will not try localhost's other address itself.
    const addresses = [...new Set([asked, "127.0.0.1", "::1"])];
    const outside = connect({
      host: "localhost",
      port: inside.localPort ?? 0,
      allowHalfOpen: true,
      noDelay: true,
      autoSelectFamily: true,
      lookup: (_host, _options, found) =>
        found(
          null,
          addresses.map((address) => ({ address, family: isIPv4(address) ? 4 : 6 })),
        ),
    });
    inside.setNoDelay().allowHalfOpen = true;
    for (const [from, to] of [
      [inside, outside],
      [outside, inside],
    ] as const) {
      open.add(from);
      from.on("error", () => to.destroy()).on("close", () => open.delete(from));
      from.pipe(to);
    }
  });
  return () => {
    server.close();
    for (const socket of open) socket.destroy();
  };
}
