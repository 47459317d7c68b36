import { once } from "node:events";
import type { AddressInfo, Server } from "node:net";
import { codeOf, messageOf, UserError } from "./errors.ts";

export interface ListenAddress {
  /** Absent for every interface. */
  host: string | undefined;
  port: number;
}

/** Reads `--listen`: `HOST:PORT`, or `:PORT` for every interface. */
export function listenAddress(given: string): ListenAddress {
  const [, host, port] = /^\[?(.*?)\]?:(\d{1,5})$/.exec(given) ?? [];
  if (port === undefined || Number(port) > 65_535) {
    throw new UserError(`--listen ${given} is not HOST:PORT`, { hint: "write it as 127.0.0.1:7420 or [::1]:7420" });
  }
  return { host: host || undefined, port: Number(port) };
}

/** Gives the port, which the system chooses if 0 is asked for. */
export async function bind(server: Server, { host, port }: ListenAddress): Promise<number> {
  await once(server.listen(port, host), "listening").catch((cause: unknown) => {
    const why = codeOf(cause) === "EADDRINUSE" ? "the port is in use" : messageOf(cause);
    throw new UserError(`cannot listen on ${host ?? ""}:${port}: ${why}`, { hint: "choose another --listen", cause });
  });
  return (server.address() as AddressInfo).port;
}

/** Where a client reaches a server at this address. `name` stands for the machine if it listens on every interface. */
export function originOf({ host = "::", port }: ListenAddress, name: string): string {
  const reached = ["0.0.0.0", "::"].includes(host) ? name : host.includes(":") ? `[${host}]` : host;
  return `http://${reached}:${port}`;
}
