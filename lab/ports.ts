import { randomInt } from "node:crypto";
import { createServer } from "node:net";

const taken = new Set<number>();

/**
 * A loopback port that nobody listens on. It lies below the range that the kernel gives to outgoing connections, one
 * of which could otherwise take it before its server starts, or while that server restarts.
 */
export async function freePort(): Promise<number> {
  for (;;) {
    const port = randomInt(10_000, 32_000);
    if (taken.has(port)) continue;
    taken.add(port);
    if (await canListen(port)) return port;
  }
}

function canListen(port: number): Promise<boolean> {
  return new Promise((resolve) => {
    const server = createServer().on("error", () => resolve(false));
    server.listen(port, "127.0.0.1", () => server.close(() => resolve(true)));
  });
}
