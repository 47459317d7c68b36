import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { setImmediate } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { HttpClient } from "../../src/base/http/client.ts";

// Vitest fails a run in which an error goes uncaught, as it would end the daemon.
test("a request that is aborted as its kept connection closes is not sent again", async () => {
  const server = createServer(({ url }, response) => url === "/" && response.end()).listen(0, "127.0.0.1");
  await once(server, "listening");
  const client = new HttpClient({}, { keepAlive: true });
  onTestFinished(() => {
    client.close();
    server.close();
  });
  const url = new URL(`http://127.0.0.1:${(server.address() as AddressInfo).port}`);

  await text(await client.send(url, { signal: new AbortController().signal }));
  await setImmediate();

  const stop = new AbortController();
  const waiting = client.send(new URL("/unanswered", url), { signal: stop.signal, repeatable: true });
  const [{ socket }] = await once(server, "request");
  client.close();
  await Promise.resolve();
  stop.abort();
  await expect(waiting).rejects.toBe(stop.signal.reason);
  await new Promise((closed) => socket.on("close", closed));
});
