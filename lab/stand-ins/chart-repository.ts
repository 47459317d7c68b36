import { once } from "node:events";
import { readdir, readFile } from "node:fs/promises";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { basename, join } from "node:path";
import { fileURLToPath } from "node:url";
import { succeed } from "../program.ts";

const CHARTS = fileURLToPath(new URL("charts", import.meta.url));

/** Packs the stand-in charts into `directory`, and serves them on loopback as a Helm repository. */
export async function serveCharts(directory: string, env: NodeJS.ProcessEnv): Promise<{ url: string; stop(): void }> {
  await succeed("helm", ["package", "--destination", directory, ...(await readdir(CHARTS))], { cwd: CHARTS, env });
  await succeed("helm", ["repo", "index", directory], { env });
  const server = createServer((request, response) => {
    readFile(join(directory, basename(request.url ?? ""))).then(
      (content) => response.end(content),
      () => response.writeHead(404).end(),
    );
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, stop: () => void server.close() };
}
