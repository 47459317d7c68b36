import type { HttpBindings } from "@hono/node-server";
import { Hono } from "hono";
import type { LiveEvent } from "../api-types.ts";
import type { EventHub } from "../event-hub.ts";
import { type Access, type AuthEnv, type Authenticator, signedIn } from "./auth.ts";
import { HttpError } from "./http-error.ts";

/** The limit is for each role, so that viewers cannot keep an approver's dashboard from connecting. */
const MOST_STREAMS = 200;
const MOST_UNREAD_BYTES = 16 * 1024 * 1024;
/** Proxies close a connection that stays silent. */
const HEARTBEAT_MS = 15_000;

type Streaming = AuthEnv & { Bindings: HttpBindings };

export function eventRoutes(auth: Authenticator, { sessions, audit }: Access, hub: EventHub): Hono<Streaming> {
  const streams = { viewer: 0, approver: 0 };
  return new Hono<Streaming>().get("/api/events", (c) => {
    const caller = signedIn(c);
    const { role } = caller;
    if (streams[role] >= MOST_STREAMS) throw new HttpError(503, `${MOST_STREAMS} event streams are open already`);
    const { outgoing } = c.env;
    const body = new ReadableStream<Uint8Array>(
      {
        start(controller) {
          let signedOut = false;
          const write = (text: string): void => {
            // A reader that has fallen behind is cut off: it reconnects, and starts from the present.
            if ((controller.desiredSize ?? 0) < 0) outgoing.destroy();
            if (signedOut || outgoing.destroyed) return;
            signedOut = !auth.stillSignedIn(caller);
            controller.enqueue(Buffer.from(signedOut ? frameOf({ type: "signed-out" }) : text));
            if (signedOut) controller.close();
          };
          write("retry: 1000\n\n");
          if (outgoing.destroyed) return;
          const subscriptions = [
            hub.subscribe(c.req.query("stack"), (event) => write(frameOf(event))),
            audit.listen(() => write(frameOf({ type: "audit" }))),
            sessions.listen(() => auth.stillSignedIn(caller) || write("")),
          ];
          const heartbeat = setInterval(() => write(":\n\n"), HEARTBEAT_MS);
          streams[role]++;
          outgoing.once("close", () => {
            streams[role]--;
            clearInterval(heartbeat);
            for (const unsubscribe of subscriptions) unsubscribe();
          });
        },
      },
      new ByteLengthQueuingStrategy({ highWaterMark: MOST_UNREAD_BYTES }),
    );
    return c.body(body, 200, { "Content-Type": "text/event-stream", "X-Accel-Buffering": "no" });
  });
}

function frameOf(event: LiveEvent): string {
  return `data: ${JSON.stringify(event)}\n\n`;
}
