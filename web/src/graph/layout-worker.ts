/** Lays out in a thread of its own, since a tangled fleet takes seconds. Only the graph's page loads this, and dagre. */
import { layOut, type Sized } from "./layout.ts";

addEventListener("message", ({ data }: MessageEvent<Sized[]>) => postMessage(layOut(data)));
