import { buffer } from "node:stream/consumers";
import type { Order } from "../../server/pull-requests/worker/messages.ts";
import { carryOut } from "../../server/pull-requests/worker/work.ts";
import type { Handler } from "../command.ts";

/** Standard input has the order on one line, and then the archive. */
export const reviewWorkerCommand: Handler<object> = async ({ env, trapSignals }, [directory = ""]) => {
  const input = await buffer(process.stdin);
  const end = input.indexOf("\n");
  const order = JSON.parse(input.subarray(0, end).toString()) as Order;
  const json = await carryOut(order, input.subarray(end + 1), { directory, env, signal: trapSignals() });
  return { json, text: JSON.stringify(json) };
};
