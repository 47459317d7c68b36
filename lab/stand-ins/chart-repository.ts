import { readdir, readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { basename, join } from "node:path";
import { fileURLToPath } from "node:url";
import { bind } from "../../src/base/listen.ts";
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
  const port = await bind(server, { host: "127.0.0.1", port: 0 });
  return { url: `http://127.0.0.1:${port}`, stop: () => void server.close() };
}
