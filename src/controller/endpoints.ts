import { createReadStream } from "node:fs";
import { createServer, type Server, type ServerResponse } from "node:http";
import { pipeline } from "node:stream/promises";
import type { Registry } from "prom-client";

interface Endpoints {
  registry: Registry;
  ready(): boolean;
  artifact(path: string): string | undefined;
}

/** Serves `/healthz`, `/readyz`, `/metrics` and artifacts. */
export function serverFor(endpoints: Endpoints): Server {
  return createServer((request, response) => {
    answer(endpoints, request.url?.split("?")[0] ?? "", response).catch(() => response.destroy());
  });
}

async function answer({ registry, ready, artifact }: Endpoints, path: string, response: ServerResponse): Promise<void> {
  const send = (status: number, body: string, type = "text/plain"): void => {
    response.writeHead(status, { "content-type": type }).end(body);
  };
  if (path === "/healthz") return send(200, "ok\n");
  if (path === "/readyz") return ready() ? send(200, "ok\n") : send(503, "not watching Terraform objects\n");
  if (path === "/metrics") return send(200, await registry.metrics(), registry.contentType);
  const file = artifact(path);
  if (file === undefined) return send(404, "not found\n");
  await pipeline(createReadStream(file), response.writeHead(200, { "content-type": "application/gzip" }));
}
