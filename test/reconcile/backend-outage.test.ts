import { once } from "node:events";
import { existsSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { expect, test } from "vitest";
import { afterFile, createRepository } from "../support/index.ts";
import { gate, runs, sync } from "./fleets.ts";

/** A server for the engine's `http` backend. */
async function startBackend() {
  const backend = { state: "", lock: "", down: false, block: "" };
  const server = createServer(async (request, response) => {
    const body = await text(request);
    if (backend.down) return response.writeHead(503).end();
    if (request.method === "LOCK" && backend.lock) return response.writeHead(423).end(backend.lock);
    if (request.method === "LOCK") backend.lock = body;
    if (request.method === "UNLOCK") backend.lock = "";
    if (request.method === "POST") backend.state = body;
    return response.end(request.method === "GET" ? backend.state : "");
  }).listen(0, "127.0.0.1");
  afterFile(() => server.close());
  await once(server, "listening");
  const url = `"http://127.0.0.1:${(server.address() as AddressInfo).port}"`;
  backend.block = `terraform {\n  backend "http" {\n    address = ${url}\n    lock_address = ${url}\n    unlock_address = ${url}\n    retry_max = 0\n  }\n}\n`;
  return backend;
}

test("after an apply that could not reach its backend, the next sync releases the lock and pushes the state", async () => {
  const { command, reached, arrivals, open } = gate();
  const backend = await startBackend();
  const repo = createRepository({ "holdfast.yaml": "lockTimeout: 1s", "a/main.tf": backend.block + runs(command) });
  const running = sync(repo);
  await reached();
  backend.down = true;
  open();
  expect((await running).of("a")).toMatchObject({ state: "failed", why: expect.stringContaining("errored.tfstate") });
  expect(backend.lock).not.toBe("");

  backend.down = false;
  expect(await sync(repo)).toMatchObject({ code: 0, states: { a: "converged" } });
  expect(arrivals()).toBe(1);
  expect(backend).toMatchObject({ lock: "", state: expect.stringContaining('"script"') });
  expect(existsSync(repo.path("a/errored.tfstate"))).toBe(false);
});
